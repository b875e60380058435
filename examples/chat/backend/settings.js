// The addresses and secrets that `make up` writes to .local/env.

/** @param {string} name */
function required(name) {
  const value = process.env[name]?.trim();
  if (value) return value;
  console.error(`${name} is not set. Run \`make up\`, then \`set -a; . .local/env; set +a\`.`);
  return process.exit(2);
}

export const chatUrl = new URL(required("FANFARE_CHAT_URL"));
export const deviceUrl = new URL(required("FANFARE_DEVICE_URL"));
export const apiUrl = new URL(required("FANFARE_DM_URL"));
export const apiKey = required("FANFARE_API_KEY");

/** There are several secrets while they are being rotated, and the first one signs. */
export const tokenSecret = required("FANFARE_TOKEN_SECRETS").replace(/\s.*/s, "");
