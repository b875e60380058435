import { useState } from "react";
import { Link, useLocation } from "wouter";
import { api, body } from "../../api/client";
import { usePages } from "../../api/queries";

import { Card } from "../../components/Screen";
import { Paged } from "../../components/states";
import { count } from "../../text/format";
import { summaryOf } from "../../text/messages";
import { GroupName } from "./Groups";
import { Transcript } from "./Transcript";

/** Any other read would deliver the sends on read that are waiting for the user. */
const ONLY_LOOKING = { deliver: false, limit: 30 };

function useFolder(user: string, folder: "inbox" | "requests") {
  return usePages(["conversations", user, folder], (cursor) =>
    body(
      api.GET("/v1/users/{id}/conversations", {
        params: { path: { id: user }, query: { ...ONLY_LOOKING, folder, cursor } },
      }),
    ),
  );
}

export function Conversations({ user, peer }: { user: string; peer?: string }) {
  const [, navigate] = useLocation();
  const [inbox, requests] = [useFolder(user, "inbox"), useFolder(user, "requests")];
  const [showsRequests, showRequests] = useState(false);
  const pages = showsRequests ? requests : inbox;
  // The thread stays with the first person who was shown, whoever writes meanwhile.
  const [first, setFirst] = useState<string>();
  if (!first && pages.data?.[0]) setFirst(pages.data[0].peer_id);
  const shown = peer ?? first;
  const turn = () => {
    showRequests(!showsRequests);
    setFirst(undefined);
    navigate(`/users/${user}`);
  };
  const folders = (showsRequests || !!requests.data?.length) && (
    <button type="button" className="small" onClick={turn}>
      {showsRequests ? "Show their inbox" : "Show their requests"}
    </button>
  );
  return (
    <Card title={showsRequests ? "Requests" : "Conversations"} actions={folders} isFlush>
      <div className={shown ? "inbox" : ""}>
        <div>
          <Paged pages={pages} empty="They have no messages.">
            {(items) => (
              <ul className="rows">
                {items.map(({ peer_id, last_message, unread, muted, pinned, group }) => (
                  <li key={peer_id} className={peer_id === shown ? "chosen" : ""}>
                    <div className="grow what">
                      <Link
                        href={`/users/${user}/${peer_id}`}
                        className="cover"
                        aria-current={peer_id === shown}
                      >
                        {group ? <GroupName id={peer_id} /> : `With ${peer_id}`}
                        {pinned && " · pinned"}
                        {muted && " · muted"}
                      </Link>
                      <small dir="auto">{summaryOf(last_message)}</small>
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
        {shown && <Transcript key={shown} user={user} peer={shown} wasChosen={!!peer} />}
      </div>
    </Card>
  );
}
