import { SignJWT } from "jose";
import { tokenSecret } from "./settings.js";

/**
 * A token with which a device acts as this user. The client asks for another when it runs out.
 * @param {string} userId
 */
export function signToken(userId) {
  return new SignJWT({ scope: "inbox send" })
    .setProtectedHeader({ alg: "HS256" })
    .setSubject(userId)
    .setAudience("fanfare")
    .setIssuedAt()
    .setExpirationTime("15 minutes")
    .sign(new TextEncoder().encode(tokenSecret));
}
