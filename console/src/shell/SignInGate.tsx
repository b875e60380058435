import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState, useSyncExternalStore } from "react";
import { api, body, Failure } from "../api/client";
import { currentKey, onKeyChange, setKey } from "../api/key";
import { Input } from "../components/fields";
import { Failed, Loaded } from "../components/states";
import { Session } from "./session";

/** Asks for a key without leaving the address, so a shared link still leads to its screen. */
export function SignInGate({ children }: { children: ReactNode }) {
  return useSyncExternalStore(onKeyChange, currentKey) ? (
    <SignedIn>{children}</SignedIn>
  ) : (
    <SignIn />
  );
}

function SignedIn({ children }: { children: ReactNode }) {
  const grant = useQuery({
    queryKey: ["key"],
    queryFn: () => body(api.GET("/v1/key")),
    staleTime: "static",
  });
  return <Loaded query={grant}>{(data) => <Session value={data}>{children}</Session>}</Loaded>;
}

function SignIn() {
  const [key, typeKey] = useState("");
  const { mutate, isPending, error } = useMutation({
    mutationFn: () =>
      body(api.GET("/v1/key", { headers: { Authorization: `Bearer ${key.trim()}` } })),
    onSuccess: () => setKey(key.trim()),
  });
  const isUnknown = error instanceof Failure && error.status === 401;
  return (
    <main className="sign-in">
      <title>Sign in · Fanfare</title>
      <form
        className="card card-body"
        onSubmit={(event) => {
          event.preventDefault();
          mutate();
        }}
      >
        <img src="/console/logo.svg" alt="" width={44} height={44} />
        <h1>Sign in to Fanfare</h1>
        <Input
          label="API key"
          type="password"
          autoComplete="current-password"
          required
          pattern="[ -~]+"
          hint="It is kept until you close this tab."
          value={key}
          onChange={typeKey}
        />
        <Failed error={isUnknown ? new Error("Fanfare does not know this key.") : error} />
        <button type="submit" className="primary" disabled={isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
