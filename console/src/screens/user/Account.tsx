import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, body, byId, type Schemas } from "../../api/client";
import { SLOW_MS } from "../../api/queries";
import { Badge } from "../../components/progress";
import { Card } from "../../components/Screen";
import { Loaded } from "../../components/states";

import { words } from "../../text/format";
import type { Tone } from "../../text/status";

const TONES: Record<Schemas["AccountState"], Tone> = {
  active: "good",
  suspended: "warning",
  closed: "bad",
};
const MEANINGS: Record<Schemas["AccountState"], string> = {
  active: "They can send and receive messages.",
  suspended: "They still receive messages, but cannot send or edit any.",
  closed: "They can neither send nor receive messages. They keep what they had, unless erased.",
};

export function useAccount(user: string) {
  return useQuery({
    queryKey: ["account", user],
    queryFn: () => body(api.GET("/v1/users/{id}/state", byId(user))),
    refetchInterval: SLOW_MS,
  });
}

export function Account({ user, children }: { user: string; children?: ReactNode }) {
  const account = useAccount(user);
  return (
    <Card
      title="Account"
      actions={
        account.data && (
          <Badge label={words(account.data.state)} tone={TONES[account.data.state] ?? "neutral"} />
        )
      }
    >
      <Loaded query={account}>{({ state }) => <p>{MEANINGS[state]}</p>}</Loaded>
      {children}
    </Card>
  );
}
