import type { Conversation, InboxState } from "@fanfare/client";
import { Avatar } from "./Avatar";
import { UnreadCount } from "./UnreadCount";
import { nameOf, summaryOf, timeOf, titleOf, whoIsTyping } from "./words";

interface Props {
  userId: string;
  state: InboxState;
  onOpen: (peerId: string) => void;
}

function previewOf(conversation: Conversation, userId: string): string {
  const { typing, last_message: message, peer_id } = conversation;
  if (typing.length > 0) return `${whoIsTyping(typing)}…`;
  if (!message) return "";
  const summary = summaryOf(message.parts);
  if (message.sender_id === peer_id) return summary;
  return `${message.sender_id === userId ? "You" : nameOf(message.sender_id)}: ${summary}`;
}

export function ConversationList({ userId, state, onOpen }: Props) {
  return (
    <>
      <div className="screen-header">
        <h3 className="large" tabIndex={-1}>
          Chats
        </h3>
        <UnreadCount count={state.unread.total} />
      </div>
      {state.status === "connecting" && state.error && (
        <p className="problem" role="alert">
          Cannot connect, and will keep trying: {state.error.message}
        </p>
      )}
      <ul className="conversations">
        {state.conversations.map((conversation) => {
          const sentAt = conversation.last_message?.sent_at;
          const isTyping = conversation.typing.length > 0;
          return (
            <li key={conversation.peer_id}>
              <button type="button" onClick={() => onOpen(conversation.peer_id)}>
                <Avatar conversation={conversation} />
                <strong className="one-line">{titleOf(conversation)}</strong>
                {sentAt && <time dateTime={sentAt}>{timeOf(sentAt)}</time>}
                <span className={`preview one-line ${isTyping ? "is-typing" : ""}`}>
                  {previewOf(conversation, userId)}
                </span>
                <UnreadCount count={conversation.unread} />
              </button>
            </li>
          );
        })}
      </ul>
    </>
  );
}
