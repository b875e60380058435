import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { api, body, byId } from "../../api/client";
import { usePages } from "../../api/queries";
import { Card } from "../../components/Screen";
import { Paged } from "../../components/states";
import { counted, words } from "../../text/format";

function useGroup(id: string) {
  return useQuery({
    queryKey: ["group", id],
    queryFn: () => body(api.GET("/v1/groups/{id}", byId(id))),
  }).data;
}

/** A group that has no name, or has ended, goes by its id. */
export function GroupName({ id }: { id: string }) {
  return (
    <>
      Group <bdi>{useGroup(id)?.name ?? id}</bdi>
    </>
  );
}

function Size({ id }: { id: string }) {
  const group = useGroup(id);
  return group && ` · ${counted(group.members.length, "member")}`;
}

export function Groups({ user }: { user: string }) {
  const pages = usePages(["groups", user], (cursor) =>
    body(
      api.GET("/v1/users/{id}/groups", {
        params: { path: { id: user }, query: { cursor, limit: 20 } },
      }),
    ),
  );
  return (
    <Card title="Groups" isFlush>
      <Paged pages={pages} empty="They are in no group.">
        {(items) => (
          <ul className="rows">
            {items.map(({ group_id, role }) => (
              <li key={group_id}>
                <div className="grow what">
                  <Link href={`/users/${user}/${group_id}`} className="cover">
                    <GroupName id={group_id} />
                  </Link>
                  <small>
                    {words(role)}
                    <Size id={group_id} />
                  </small>
                </div>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
