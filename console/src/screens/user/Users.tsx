import { Search } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { queryClient } from "../../api/cache";
import { isUserId, problemsOf, userIdProblem } from "../../checks/problems";
import { CheckedForm } from "../../components/CheckedForm";
import { Digits } from "../../components/fields";
import { Screen } from "../../components/Screen";
import { Empty } from "../../components/states";
import { Account } from "./Account";
import { AnySend } from "./AnySend";
import { Conversations } from "./Conversations";
import { Deliveries } from "./Deliveries";
import { Groups } from "./Groups";
import { Refusals } from "./Refusals";

export function Users({ user, peer }: { user?: string; peer?: string }) {
  const [, navigate] = useLocation();
  const [typed, setTyped] = useState(user ?? "");
  const lookUp = () =>
    typed === user ? queryClient.invalidateQueries() : navigate(`/users/${typed}`);
  const search = (
    <CheckedForm
      className="search"
      problems={problemsOf({ user: userIdProblem(typed) })}
      onSubmit={lookUp}
    >
      <Digits label="User id" field="user" value={typed} onChange={setTyped} />
      <button type="submit">
        <Search aria-hidden /> Look up
      </button>
    </CheckedForm>
  );
  return (
    <Screen
      title={user ? `User ${user}` : "Users"}
      about="Looking here delivers nothing, and marks nothing as read."
      actions={search}
    >
      {user && isUserId(user) ? (
        <>
          <Account user={user} />
          <Conversations user={user} peer={peer} />
          <div className="columns">
            <div className="stack">
              <AnySend user={user} />
              <Deliveries user={user} />
            </div>
            <div className="stack">
              <Groups user={user} />
              <Refusals user={user} />
            </div>
          </div>
        </>
      ) : (
        <div className="card">
          <Empty>
            {user
              ? "That is not a user's id."
              : "Look someone up to see their conversations, and why a send did or did not reach them."}
          </Empty>
        </div>
      )}
    </Screen>
  );
}
