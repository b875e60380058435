import type { Inbox, Status } from "@fanfare/client";
import { Fragment, useRef, useState, useSyncExternalStore } from "react";
import { flushSync } from "react-dom";
import { Banner } from "./Banner";
import { Chat } from "./Chat";
import { ConversationList } from "./ConversationList";
import { nameOf } from "./words";

const STATUS_WORDS: Record<Status, string> = {
  connecting: "Connecting",
  live: "Live",
  reconnecting: "Reconnecting",
  closed: "Closed",
};

export function Phone({ inbox, firstPeerId }: { inbox: Inbox; firstPeerId?: string }) {
  const state = useSyncExternalStore(inbox.subscribe, inbox.getState);
  const [peerId, setPeerId] = useState(firstPeerId);
  const screen = useRef<HTMLDivElement>(null);
  const name = nameOf(inbox.userId);

  function show(nextPeerId: string | undefined) {
    flushSync(() => setPeerId(nextPeerId));
    // The button that was pressed has gone, so the keyboard needs a new place.
    screen.current?.querySelector("h3")?.focus({ preventScroll: true });
  }

  return (
    <section aria-label={`${name}'s phone`}>
      <div className="phone-label">
        <h2>{name}</h2>
        <small>Example user</small>
        <span role="status" className={`connection ${state.status}`}>
          {STATUS_WORDS[state.status]}
        </span>
      </div>
      <div className="screen" ref={screen}>
        {peerId && state.status !== "connecting" ? (
          <Fragment key={peerId}>
            <Chat
              inbox={inbox}
              conversation={inbox.conversation(peerId)}
              unreadTotal={state.unread.total}
              onBack={() => show(undefined)}
            />
            <Banner
              conversations={state.conversations.filter((other) => other.peer_id !== peerId)}
              onOpen={show}
            />
          </Fragment>
        ) : (
          <ConversationList userId={inbox.userId} state={state} onOpen={show} />
        )}
      </div>
    </section>
  );
}
