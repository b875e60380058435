import type { Conversation, Inbox, Message, Outgoing } from "@fanfare/client";
import type { Ref } from "react";
import { Bubble } from "./Bubble";
import { MessageActions } from "./MessageActions";
import { Quote } from "./Quote";
import { Reactions } from "./Reactions";
import { nameOf, summaryOf, timeOf, titleOf } from "./words";

interface Props {
  ref: Ref<HTMLDivElement>;
  inbox: Inbox;
  conversation: Conversation;
  onLoadOlder: () => void;
  onReply: (message: Message) => void;
  onReact: (message: Message, reaction: string | null) => void;
}

export function History({ ref, inbox, conversation, onLoadOlder, onReply, onReact }: Props) {
  function quoteOf(messageId: string | null | undefined) {
    return messageId && <Quote inbox={inbox} conversation={conversation} messageId={messageId} />;
  }

  function storedRow(message: Message) {
    // A send keeps its row once it is stored, since both have this key.
    const key = message.client_ref ?? message.id;
    if (message.parts[0]?.type === "group_change") {
      return (
        <li key={key} className="notice">
          {summaryOf(message.parts)}
        </li>
      );
    }
    const isOwn = message.sender_id === inbox.userId;
    return (
      <li
        key={key}
        className={isOwn ? "message own" : "message"}
        data-broadcast={message.broadcast_id}
      >
        <small className={conversation.group && !isOwn ? undefined : "spoken-only"}>
          {nameOf(message.sender_id)}
        </small>
        <div className="bubble-row">
          <Bubble parts={message.parts} isMassSend={Boolean(message.broadcast_id)}>
            {quoteOf(message.reply_to)}
          </Bubble>
          <MessageActions
            userId={inbox.userId}
            message={message}
            onReply={() => onReply(message)}
            onReact={(reaction) => onReact(message, reaction)}
          />
        </div>
        <Reactions message={message} />
        <small>
          <time dateTime={message.sent_at}>{timeOf(message.sent_at)}</time>
          {message.id === conversation.seen_message_id && " · Seen"}
        </small>
      </li>
    );
  }

  function outgoingRow({ client_ref: clientRef, parts, reply_to, status, error }: Outgoing) {
    return (
      <li key={clientRef} className="message own">
        <small className="spoken-only">{nameOf(inbox.userId)}</small>
        <div className="bubble-row">
          <Bubble parts={parts}>{quoteOf(reply_to)}</Bubble>
          <div className="actions" />
        </div>
        {status === "failed" ? (
          <small>
            <span className="failed">Not sent: {error?.message}</span>
            <button type="button" className="text-button" onClick={() => inbox.resend(clientRef)}>
              Try again
            </button>
            <button type="button" className="text-button" onClick={() => inbox.discard(clientRef)}>
              Discard
            </button>
          </small>
        ) : (
          <small>{status === "sent" ? "Sent" : "Sending…"}</small>
        )}
      </li>
    );
  }

  return (
    <div
      ref={ref}
      className="history"
      role="log"
      aria-label={`${nameOf(inbox.userId)}'s messages with ${titleOf(conversation)}`}
    >
      <ol>
        {conversation.hasOlder && (
          <li className="notice">
            <button type="button" className="text-button" onClick={onLoadOlder}>
              Show earlier messages
            </button>
          </li>
        )}
        {[...conversation.messages.map(storedRow), ...conversation.outgoing.map(outgoingRow)]}
      </ol>
    </div>
  );
}
