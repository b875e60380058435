import { Flag, ListChecks, LogOut, PenLine, Send, UserSearch } from "lucide-react";
import { use } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { signOut } from "../api/key";
import { CONSOLE } from "../api/prefix";
import { Screen } from "../components/Screen";
import { Notice } from "../components/states";
import { Comparison } from "../screens/comparison/Comparison";
import { Compose } from "../screens/compose/Compose";
import { Lists } from "../screens/lists/Lists";
import { OneReport } from "../screens/reports/OneReport";
import { Reports } from "../screens/reports/Reports";
import { OneSend } from "../screens/send/OneSend";
import { Sends } from "../screens/sends/Sends";
import { Users } from "../screens/user/Users";
import { Session } from "./session";

/** A key needs one of a section's scopes. */
const SECTIONS = [
  { path: "/sends", label: "Sends", Icon: Send, scopes: ["read", "broadcast"] },
  { path: "/compose", label: "Compose", Icon: PenLine, scopes: ["broadcast"] },
  { path: "/lists", label: "Lists", Icon: ListChecks, scopes: ["broadcast"] },
  { path: "/users", label: "Users", Icon: UserSearch, scopes: ["read"] },
  { path: "/reports", label: "Reports", Icon: Flag, scopes: ["moderate"] },
];

export function Shell() {
  const { name, scopes } = use(Session);
  const [location] = useLocation();
  const allowed = SECTIONS.filter((section) => section.scopes.some((it) => scopes.includes(it)));
  const current = SECTIONS.find(({ path }) => location.startsWith(path));
  return (
    <div className="shell">
      <header className="side">
        <p className="brand">
          <img src={`${CONSOLE}/logo.svg`} alt="" width={28} height={28} /> Fanfare
        </p>
        <nav aria-label="Screens">
          {allowed.map(({ path, label, Icon }) => (
            <Link key={path} href={path} aria-current={path === current?.path && "page"}>
              <Icon aria-hidden /> {label}
            </Link>
          ))}
        </nav>
        <div className="who">
          <p className="grow">
            {name ?? "Unnamed key"}
            <small>{scopes.join(", ")}</small>
          </p>
          <button
            type="button"
            className="icon"
            aria-label="Sign out"
            title="Sign out"
            onClick={() => signOut()}
          >
            <LogOut aria-hidden />
          </button>
        </div>
      </header>
      <main>
        {current && !allowed.includes(current) ? (
          <Screen title={current.label}>
            <Notice tone="warning">
              This screen needs a key with the scope {current.scopes.join(" or ")}, which yours does
              not have now.
            </Notice>
          </Screen>
        ) : (
          <Screens home={allowed[0]?.path ?? "/sends"} />
        )}
      </main>
    </div>
  );
}

function Screens({ home }: { home: string }) {
  return (
    <Switch>
      <Route path="/">
        <Redirect to={home} replace />
      </Route>
      <Route path="/sends">
        <Sends />
      </Route>
      <Route path="/sends/tests/:test">{({ test }) => <Comparison key={test} test={test} />}</Route>
      <Route path="/sends/:id">{({ id }) => <OneSend key={id} id={id} />}</Route>
      <Route path="/compose">
        <Compose />
      </Route>
      <Route path="/lists">
        <Lists />
      </Route>
      <Route path="/users/:user?/:peer?">
        {({ user, peer }) => <Users key={user} user={user} peer={peer} />}
      </Route>
      <Route path="/reports">
        <Reports />
      </Route>
      <Route path="/reports/:id">{({ id }) => <OneReport key={id} id={id} />}</Route>
      <Route>
        <Screen title="There is no such page">
          <p>
            <Link href="/sends">Go to the sends</Link>
          </p>
        </Screen>
      </Route>
    </Switch>
  );
}
