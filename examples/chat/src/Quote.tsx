import type { Conversation, Inbox, Message } from "@fanfare/client";
import { useEffect, useState } from "react";
import { nameOf, summaryOf } from "./words";

interface Props {
  inbox: Inbox;
  conversation: Conversation;
  messageId: string;
}

/** A reply has only the id of what it answers, so an unsend leaves no quote behind. */
export function Quote({ inbox, conversation, messageId }: Props) {
  const loaded = conversation.messages.find((message) => message.id === messageId);
  const isLoaded = loaded !== undefined;
  const [fetched, setFetched] = useState<Message>();

  useEffect(() => {
    setFetched(undefined);
    if (!isLoaded) inbox.findMessage(messageId).then(setFetched, () => setFetched(undefined));
  }, [inbox, messageId, isLoaded]);

  const message = loaded ?? fetched;
  if (!message) return <blockquote>An earlier message</blockquote>;
  return (
    <blockquote>
      <strong>{nameOf(message.sender_id)}</strong>
      <span className="one-line">{summaryOf(message.parts)}</span>
    </blockquote>
  );
}
