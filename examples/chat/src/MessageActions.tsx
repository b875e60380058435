import type { Message } from "@fanfare/client";
import { Reply, SmilePlus } from "lucide-react";
import { useRef, useState } from "react";

const REACTIONS = ["👍", "❤️", "😂", "🎉", "😮"];

interface Props {
  userId: string;
  message: Message;
  onReply: () => void;
  onReact: (reaction: string | null) => void;
}

export function MessageActions({ userId, message, onReply, onReact }: Props) {
  const [isChoosing, setChoosing] = useState(false);
  const opener = useRef<HTMLButtonElement>(null);
  const ownReaction = message.reactions?.find(({ user_id }) => user_id === userId)?.reaction;

  function close() {
    setChoosing(false);
    opener.current?.focus();
  }

  function choose(reaction: string) {
    onReact(reaction === ownReaction ? null : reaction);
    close();
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: These events come from the buttons inside.
    <div
      className="actions"
      onKeyDown={(event) => isChoosing && event.key === "Escape" && close()}
      onBlur={(event) => event.currentTarget.contains(event.relatedTarget) || setChoosing(false)}
    >
      <button type="button" className="icon-button" aria-label="Reply" onClick={onReply}>
        <Reply aria-hidden />
      </button>
      {!message.broadcast_id && (
        <button
          ref={opener}
          type="button"
          className="icon-button"
          aria-label="React"
          aria-expanded={isChoosing}
          onClick={() => setChoosing(!isChoosing)}
        >
          <SmilePlus aria-hidden />
        </button>
      )}
      {isChoosing && (
        // Safari gives a pressed button no focus. This takes it, so the choices stay for the click.
        <div className="reaction-choices" tabIndex={-1}>
          {REACTIONS.map((reaction) => (
            <button
              key={reaction}
              type="button"
              className="icon-button"
              aria-pressed={reaction === ownReaction}
              onClick={() => choose(reaction)}
            >
              {reaction}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}
