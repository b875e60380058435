import type { Conversation } from "@fanfare/client";
import { Store, Users } from "lucide-react";
import { SHOP } from "../people.js";
import { nameOf } from "./words";

function Picture({ conversation }: { conversation: Conversation }) {
  if (conversation.group) return <Users />;
  if (conversation.peer_id === SHOP.id) return <Store />;
  return nameOf(conversation.peer_id).charAt(0);
}

export function Avatar({ conversation }: { conversation: Conversation }) {
  const color = conversation.group ? "group" : conversation.peer_id.at(-1);
  return (
    <span className="avatar" data-color={color} aria-hidden>
      <Picture conversation={conversation} />
    </span>
  );
}
