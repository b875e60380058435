import { Megaphone } from "lucide-react";
import type { ReactNode } from "react";
import { type ShownPart, textOf } from "./words";

interface Props {
  parts: readonly ShownPart[];
  isMassSend?: boolean;
  /** What the message replies to. */
  children: ReactNode;
}

/** Fanfare stores text as it was given. React shows it as text, and never as HTML. */
export function Bubble({ parts, isMassSend, children }: Props) {
  return (
    <div className="bubble">
      {isMassSend && (
        <p className="mass-send-label">
          <Megaphone aria-hidden /> Mass send
        </p>
      )}
      {children}
      {parts.map((part, position) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: A part has no id, and never moves.
        <p key={position} dir="auto">
          {part.title && <strong className="title">{part.title}</strong>}
          {textOf(part)}
        </p>
      ))}
    </div>
  );
}
