import { Link } from "wouter";
import { api, body } from "../../api/client";
import { usePages } from "../../api/queries";
import { Card } from "../../components/Screen";
import { Paged } from "../../components/states";

function pageOf(id: string, cursor: string | undefined) {
  return { params: { path: { id }, query: { cursor, limit: 20 } } };
}

export function Refusals({ user }: { user: string }) {
  const blocks = usePages(["blocks", user], (cursor) =>
    body(api.GET("/v1/users/{id}/blocks", pageOf(user, cursor))),
  );
  const optOuts = usePages(["opt-outs", user], (cursor) =>
    body(api.GET("/v1/users/{id}/opt-outs", pageOf(user, cursor))),
  );
  return (
    <>
      <Card title="Blocks" isFlush>
        <Paged pages={blocks} empty="They block nobody.">
          {(items) => (
            <ul className="rows">
              {items.map(({ user_id }) => (
                <li key={user_id}>
                  <Link href={`/users/${user_id}`}>User {user_id}</Link>
                </li>
              ))}
            </ul>
          )}
        </Paged>
      </Card>
      <Card title="Opt-outs" isFlush>
        <Paged pages={optOuts} empty="They have opted out of nothing.">
          {(items) => (
            <ul className="rows">
              {items.map(({ category }) => (
                <li key={category}>{category}</li>
              ))}
            </ul>
          )}
        </Paged>
      </Card>
    </>
  );
}
