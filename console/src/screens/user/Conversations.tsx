import { Link } from "wouter";
import { api, body } from "../../api/client";
import { usePages } from "../../api/queries";
import { Bubble } from "../../components/Bubble";
import { Card } from "../../components/Screen";
import { Paged } from "../../components/states";
import { headline } from "../../text/describe";
import { count, time } from "../../text/format";

/** Any other read would deliver the sends on read that are waiting for the user. */
const ONLY_LOOKING = { deliver: false, limit: 30 };

export function Conversations({ user, peer }: { user: string; peer?: string }) {
  const pages = usePages(["conversations", user], (cursor) =>
    body(
      api.GET("/v1/users/{id}/conversations", {
        params: { path: { id: user }, query: { ...ONLY_LOOKING, cursor } },
      }),
    ),
  );
  const shown = peer ?? pages.data?.[0]?.peer_id;
  return (
    <Card title="Conversations" isFlush>
      <div className={shown ? "inbox" : ""}>
        <div>
          <Paged pages={pages} empty="They have no messages.">
            {(items) => (
              <ul className="rows">
                {items.map(({ peer_id, last_message, unread, muted, pinned }) => (
                  <li key={peer_id} className={peer_id === shown ? "chosen" : ""}>
                    <div className="grow what">
                      <Link
                        href={`/users/${user}/${peer_id}`}
                        className="cover"
                        aria-current={peer_id === shown}
                      >
                        {[`With ${peer_id}`, pinned && "pinned", muted && "muted"]
                          .filter(Boolean)
                          .join(" · ")}
                      </Link>
                      <small dir="auto">{headline(last_message)}</small>
                    </div>
                    {unread > 0 && (
                      <span className="badge active plain">{count(unread)} unread</span>
                    )}
                  </li>
                ))}
              </ul>
            )}
          </Paged>
        </div>
        {shown && <Messages key={shown} user={user} peer={shown} />}
      </div>
    </Card>
  );
}

function Messages({ user, peer }: { user: string; peer: string }) {
  const pages = usePages(["messages", user, peer], (cursor) =>
    body(
      api.GET("/v1/users/{id}/conversations/{peer}/messages", {
        params: { path: { id: user, peer }, query: { ...ONLY_LOOKING, cursor } },
      }),
    ),
  );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so a keyboard must reach it
    <section className="thread newest-last" aria-label={`Messages with ${peer}`} tabIndex={0}>
      <Paged pages={pages} empty="There are no messages here.">
        {(messages) =>
          messages.map(({ id, parts, sender_id, sent_at, edited_at, broadcast_id }) => (
            <Bubble key={id} parts={parts} isOwn={sender_id !== peer}>
              <small>
                {time(sent_at)}
                {edited_at && " · edited"}
                {broadcast_id && (
                  <>
                    {" "}
                    · <Link href={`/sends/${broadcast_id}`}>from a send</Link>
                  </>
                )}
              </small>
            </Bubble>
          ))
        }
      </Paged>
    </section>
  );
}
