import { createContext, use } from "react";
import type { Schemas } from "../api/client";

export type Scope = "read" | "broadcast" | "moderate";

export const Session = createContext<Schemas["Key"]>({ scopes: [] });

export function useMay(scope: Scope): boolean {
  return use(Session).scopes.includes(scope);
}
