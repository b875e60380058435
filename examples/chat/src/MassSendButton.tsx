import { Megaphone } from "lucide-react";
import { useState } from "react";
import { SHOP } from "../people.js";
import { startMassSend } from "./backend";

const CAPTIONS = {
  ready: `The backend sends an offer from ${SHOP.name}, to Ana and Ben only.`,
  sending: "Sending…",
  accepted: `Fanfare accepted it. Look for ${SHOP.name} on both phones.`,
  failed: "The backend could not make the send. Check that the stack is up.",
};

export function MassSendButton() {
  const [progress, setProgress] = useState<keyof typeof CAPTIONS>("ready");

  function send() {
    if (progress === "sending") return;
    setProgress("sending");
    startMassSend().then(
      () => setProgress("accepted"),
      () => setProgress("failed"),
    );
  }

  return (
    <div className="mass-send">
      <button type="button" onClick={send} aria-disabled={progress === "sending"}>
        <Megaphone aria-hidden /> Make a mass send
      </button>
      <p role="status">{CAPTIONS[progress]}</p>
    </div>
  );
}
