import type { Conversation } from "@fanfare/client";
import { useEffect, useState } from "react";
import { Avatar } from "./Avatar";
import { summaryOf, titleOf } from "./words";

const SHOWN_FOR_MILLISECONDS = 6000;

interface Props {
  /** Those that are not open, the latest first. */
  conversations: readonly Conversation[];
  onOpen: (peerId: string) => void;
}

/** Tells of a message that arrives in another conversation than the open one. */
export function Banner({ conversations, onOpen }: Props) {
  const latest = conversations.find(({ unread, muted }) => unread > 0 && !muted);
  const message = latest?.last_message;
  const sentAt = message ? Date.parse(message.sent_at) : 0;
  const [toldUpTo, setToldUpTo] = useState(sentAt);
  const isNew = sentAt > toldUpTo;

  useEffect(() => {
    if (!isNew) return;
    const timer = setTimeout(() => setToldUpTo(sentAt), SHOWN_FOR_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [isNew, sentAt]);

  return (
    <div role="status">
      {latest && message && isNew && (
        <button
          key={message.id}
          type="button"
          className="banner"
          onClick={() => onOpen(latest.peer_id)}
        >
          <Avatar conversation={latest} />
          <span>
            <strong className="one-line">{titleOf(latest)}</strong>
            <span className="one-line">{summaryOf(message.parts)}</span>
          </span>
        </button>
      )}
    </div>
  );
}
