import { Link } from "wouter";
import { useMay } from "../shell/session";
import { exactTime } from "../text/format";
import {
  answeredBy,
  groupChangeOf,
  headingOf,
  type Message,
  messagesById,
  reactionsOf,
} from "../text/messages";
import { Bubble } from "./Bubble";

type Props = { user: string; messages: Message[]; reportedId?: string };

/** A conversation as `user` has it, oldest first. */
export function Messages({ user, messages, reportedId }: Props) {
  const known = messagesById(messages);
  const seesSends = useMay("read");
  return messages.map((message) => {
    const change = groupChangeOf(message);
    if (change) {
      return (
        <small key={message.id} className="group-change">
          {change} · {exactTime(message.sent_at)}
        </small>
      );
    }
    return (
      <Bubble
        key={message.id}
        parts={message.parts}
        quote={answeredBy(message, known)}
        isOwn={message.sender_id === user}
      >
        <Reactions message={message} />
        <small>
          {headingOf(message)}
          {message.broadcast_id && seesSends && (
            <>
              {" "}
              · <Link href={`/sends/${message.broadcast_id}`}>from a send</Link>
            </>
          )}
        </small>
        {message.id === reportedId && <span className="badge bad">Reported</span>}
      </Bubble>
    );
  });
}

function Reactions({ message }: { message: Message }) {
  const reactions = reactionsOf(message);
  return (
    reactions.length > 0 && (
      <ul className="reactions" aria-label="Reactions">
        {reactions.map(({ reaction, users }) => (
          <li key={reaction} className="reaction">
            <bdi>{reaction}</bdi> <small>{users.join(", ")}</small>
          </li>
        ))}
      </ul>
    )
  );
}
