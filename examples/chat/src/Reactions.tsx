import type { Message } from "@fanfare/client";
import { nameOf } from "./words";

export function Reactions({ message }: { message: Message }) {
  if (!message.reactions?.length) return null;
  return (
    <ul className="reactions" aria-label="Reactions">
      {message.reactions.map(({ user_id, reaction }) => (
        <li key={user_id}>
          {reaction} {nameOf(user_id)}
        </li>
      ))}
    </ul>
  );
}
