import { Copy, Download } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { api, body } from "../../api/client";
import { gather, usePages } from "../../api/queries";
import { saveAs } from "../../api/save";
import { Messages } from "../../components/Messages";
import { Empty, Loaded } from "../../components/states";
import { counted } from "../../text/format";
import { peerOf, transcriptText, WHAT_IS_MISSING } from "./transcriptText";

const MESSAGES_AT_ONCE = 1000;

export function Transcript({
  user,
  peer,
  wasChosen,
}: {
  user: string;
  peer: string;
  wasChosen: boolean;
}) {
  const pages = usePages(["messages", user, peer], (from) =>
    gather(MESSAGES_AT_ONCE, from, (cursor, limit) =>
      body(
        api.GET("/v1/users/{id}/conversations/{peer}/messages", {
          params: { path: { id: user, peer }, query: { deliver: false, cursor, limit } },
        }),
      ),
    ),
  );
  const messages = pages.data?.toReversed() ?? [];
  const text = () => transcriptText(user, peer, messages, pages.hasNextPage);
  const [wasCopied, setCopied] = useState(false);

  const frame = useRef<HTMLDivElement>(null);
  const thread = useRef<HTMLElement>(null);
  const isLoaded = pages.isSuccess;
  useEffect(() => {
    if (!isLoaded) return;
    thread.current?.scrollTo({ top: thread.current.scrollHeight });
    // On a phone it is below the list that it was chosen from.
    if (wasChosen) frame.current?.scrollIntoView({ block: "nearest" });
  }, [isLoaded, wasChosen]);

  return (
    <div ref={frame} className="transcript">
      <header className="row">
        <small className="grow">
          {counted(messages.length, "message")} with {peerOf(peer, messages)}. {WHAT_IS_MISSING}
        </small>
        <div className="row">
          {/* A page that is not on HTTPS has no clipboard. */}
          {isSecureContext && (
            <button
              type="button"
              className="small"
              onClick={() => navigator.clipboard.writeText(text()).then(() => setCopied(true))}
              onBlur={() => setCopied(false)}
            >
              <Copy aria-hidden /> {wasCopied ? "Copied" : "Copy"}
            </button>
          )}
          <button
            type="button"
            className="small"
            onClick={() =>
              saveAs(`user-${user}-with-${peer}.txt`, new Blob([text()], { type: "text/plain" }))
            }
          >
            <Download aria-hidden /> Save
          </button>
        </div>
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so a keyboard must reach it */}
      <section ref={thread} className="thread" aria-label={`Messages with ${peer}`} tabIndex={0}>
        <Loaded query={pages}>
          {() => (
            <>
              {pages.hasNextPage && (
                <button
                  type="button"
                  className="more"
                  onClick={() =>
                    pages
                      .fetchNextPage({ cancelRefetch: false })
                      .then(() => thread.current?.focus({ preventScroll: true }))
                  }
                >
                  Show older messages
                </button>
              )}
              {messages.length === 0 && <Empty>There are no messages here.</Empty>}
              <Messages user={user} messages={messages} />
            </>
          )}
        </Loaded>
      </section>
    </div>
  );
}
