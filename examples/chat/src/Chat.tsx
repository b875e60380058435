import type { Conversation, Inbox, Message } from "@fanfare/client";
import { ChevronLeft } from "lucide-react";
import { useCallback, useEffect, useRef, useState } from "react";
import { Avatar } from "./Avatar";
import { Composer } from "./Composer";
import { History } from "./History";
import { UnreadCount } from "./UnreadCount";
import { namesOf, titleOf, whoIsTyping } from "./words";

const MESSAGES_TO_FILL_THE_SCREEN = 20;

interface Props {
  inbox: Inbox;
  conversation: Conversation;
  unreadTotal: number;
  onBack: () => void;
}

export function Chat({ inbox, conversation, unreadTotal, onBack }: Props) {
  const { peer_id: peerId, messages, hasOlder, unread, typing, details } = conversation;
  const [replyingTo, setReplyingTo] = useState<Message>();
  const [problem, setProblem] = useState<string>();
  const history = useRef<HTMLDivElement>(null);

  const attempt = useCallback((action: Promise<void>) => {
    action.then(
      () => setProblem(undefined),
      (error: Error) => setProblem(error.message),
    );
  }, []);

  useEffect(() => {
    if (hasOlder && messages.length < MESSAGES_TO_FILL_THE_SCREEN) attempt(inbox.loadOlder(peerId));
  }, [inbox, peerId, hasOlder, messages.length, attempt]);

  const newestId = conversation.last_message?.id;
  useEffect(() => {
    if (unread > 0) attempt(inbox.markRead(peerId, { upTo: newestId, receipt: true }));
  }, [inbox, peerId, unread, newestId, attempt]);

  function send(text: string) {
    inbox.send(peerId, text, { replyTo: replyingTo?.id });
    setReplyingTo(undefined);
    // The list is a reversed column, so its newest end is at zero.
    history.current?.scrollTo({ top: 0 });
  }

  return (
    <>
      <div className="screen-header">
        <button type="button" className="icon-button back" onClick={onBack}>
          <ChevronLeft aria-hidden />
          <span className="spoken-only">Back to chats</span>
          <UnreadCount count={unreadTotal - unread} />
        </button>
        <Avatar conversation={conversation} />
        <div>
          <h3 className="one-line" tabIndex={-1}>
            {titleOf(conversation)}
          </h3>
          {details && (
            <small className="one-line">
              {namesOf(details.members.map((member) => member.user_id))}
            </small>
          )}
        </div>
      </div>
      <History
        ref={history}
        inbox={inbox}
        conversation={conversation}
        onLoadOlder={() => attempt(inbox.loadOlder(peerId))}
        onReact={(message, reaction) => attempt(inbox.react(message.id, reaction))}
        onReply={setReplyingTo}
      />
      <p className="typing" role="status">
        {typing.length > 0 && (
          <>
            <span className="dot" />
            <span className="dot" />
            <span className="dot" />
            {whoIsTyping(typing)}
          </>
        )}
      </p>
      {problem && (
        <p className="problem" role="alert">
          {problem}
        </p>
      )}
      <Composer
        recipient={titleOf(conversation)}
        replyingTo={replyingTo}
        onCancelReply={() => setReplyingTo(undefined)}
        onType={() => inbox.typing(peerId)}
        onSend={send}
      />
    </>
  );
}
