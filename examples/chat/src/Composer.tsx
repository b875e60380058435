import type { Message } from "@fanfare/client";
import { ArrowUp, X } from "lucide-react";
import { type SyntheticEvent, useEffect, useRef, useState } from "react";
import { nameOf, summaryOf } from "./words";

interface Props {
  recipient: string;
  replyingTo: Message | undefined;
  onCancelReply: () => void;
  onType: () => void;
  onSend: (text: string) => void;
}

export function Composer({ recipient, replyingTo, onCancelReply, onType, onSend }: Props) {
  const [draft, setDraft] = useState("");
  const input = useRef<HTMLInputElement>(null);
  const text = draft.trim();

  useEffect(() => {
    if (replyingTo) input.current?.focus();
  }, [replyingTo]);

  function change(nextDraft: string) {
    setDraft(nextDraft);
    if (nextDraft) onType();
  }

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    if (text) onSend(text);
    setDraft("");
    input.current?.focus();
  }

  function cancelReply() {
    onCancelReply();
    input.current?.focus();
  }

  return (
    <form onSubmit={submit}>
      {replyingTo && (
        <div className="replying">
          <p>
            <strong>Replying to {nameOf(replyingTo.sender_id)}</strong>
            <span className="one-line">{summaryOf(replyingTo.parts)}</span>
          </p>
          <button
            type="button"
            className="icon-button"
            aria-label="Cancel the reply"
            onClick={cancelReply}
          >
            <X aria-hidden />
          </button>
        </div>
      )}
      <div className="composer">
        <input
          ref={input}
          aria-label={`Message ${recipient}`}
          placeholder={`Message ${recipient}`}
          autoComplete="off"
          enterKeyHint="send"
          dir="auto"
          value={draft}
          onChange={(event) => change(event.target.value)}
        />
        <button type="submit" className="icon-button send" aria-label="Send" disabled={!text}>
          <ArrowUp aria-hidden />
        </button>
      </div>
    </form>
  );
}
