import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, body, type Schemas } from "../../api/client";
import { LIVE_MS, useHealth } from "../../api/queries";
import { Confirm } from "../../components/Confirm";
import { Input, RATE } from "../../components/fields";
import { Card, Figure } from "../../components/Screen";
import { Loaded, Notice } from "../../components/states";
import { useMay } from "../../shell/session";
import { paceOf } from "../../text/describe";
import { count } from "../../text/format";

/** The route replaces both settings, so the other is read just before. */
async function change(changes: Schemas["SendingInput"]) {
  const current = await body(api.GET("/v1/sending"));
  return body(api.PUT("/v1/sending", { body: { ...current, ...changes } }));
}

export function Pace() {
  const [health, mayChange] = [useHealth(), useMay("broadcast")];
  const { data: sending } = useQuery({
    queryKey: ["sending"],
    queryFn: () => body(api.GET("/v1/sending")),
    refetchInterval: 2 * LIVE_MS,
  });
  const [open, setOpen] = useState<"brake" | "release" | "ceiling">();
  const [ceiling, setCeiling] = useState("");
  const close = () => setOpen(undefined);
  const figure = (value?: number | null) => (value == null ? "Unknown" : count(value));
  const actions = mayChange && sending && (
    <div className="row">
      <button
        type="button"
        className="small"
        onClick={() => {
          setCeiling(String(sending.rate ?? ""));
          setOpen("ceiling");
        }}
      >
        Set a ceiling
      </button>
      <button
        type="button"
        className="small"
        onClick={() => setOpen(sending.paused ? "release" : "brake")}
      >
        {sending.paused ? "Release the brake" : "Pull the brake"}
      </button>
    </div>
  );
  return (
    <Card title="Right now" actions={actions}>
      <Loaded query={health}>
        {(data) => (
          <>
            <dl className="figures">
              <Figure
                label="Pace"
                value={figure(data.pace?.recipients_per_second)}
                note="a second"
              />
              <Figure label="Sends under way" value={figure(data.broadcasts_due)} />
              <Figure label="Writers" value={figure(data.writers_alive)} />
              <Figure
                label="Ceiling"
                value={sending && !sending.rate ? "None" : figure(sending?.rate)}
                note={sending?.rate ? "a second" : undefined}
              />
            </dl>
            <Notice
              tone={!data.ok ? "bad" : data.pace?.limited_by === "brake" ? "warning" : "good"}
            >
              {paceOf(data)}
            </Notice>
          </>
        )}
      </Loaded>
      {open === "brake" && (
        <Confirm
          title="Pull the brake?"
          verb="Stop all sends"
          isDangerous
          action={() => change({ paused: true })}
          onClose={close}
        >
          <p>
            Every broadcast and queued message waits until the brake is released, and may expire
            meanwhile. Chat, edits and recalls go on.
          </p>
        </Confirm>
      )}
      {open === "release" && (
        <Confirm
          title="Release the brake?"
          verb="Let sends go on"
          action={() => change({ paused: false })}
          onClose={close}
        >
          <p>Everything that is due starts going out at once.</p>
        </Confirm>
      )}
      {open === "ceiling" && (
        <Confirm
          title="Set a ceiling"
          verb="Save"
          action={() => change({ rate: ceiling ? Number(ceiling) : null })}
          onClose={close}
        >
          <Input
            label="Recipients a second"
            {...RATE}
            hint="For all sends together."
            value={ceiling}
            onChange={setCeiling}
          />
        </Confirm>
      )}
    </Card>
  );
}
