import { Keyboard, Reply, Users } from "lucide-react";
import { MassSendButton } from "./MassSendButton";

export function Introduction() {
  return (
    <div className="introduction">
      <p className="brand">
        <img src="/logo.svg" alt="" width={30} height={30} />
        Fanfare
      </p>
      <h1>
        Chat and mass sends, <span>in one inbox</span>
      </h1>
      <p className="lead">
        Ana and Ben are example users. Each phone has its own token and its own live stream from
        your Fanfare.
      </p>
      <ul className="suggestions">
        <li>
          <Keyboard aria-hidden /> Type on one phone, and watch the other.
        </li>
        <li>
          <Reply aria-hidden /> Reply to a message, or react to it.
        </li>
        <li>
          <Users aria-hidden /> Write to the group, Saturday hikers.
        </li>
      </ul>
      <MassSendButton />
    </div>
  );
}
