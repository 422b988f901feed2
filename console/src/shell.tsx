// What surrounds every screen, and which screen a URL means.
import type { TenantList } from "bulkhead";
import { type ReactNode, useEffect, useRef } from "react";
import { Link, Route, Switch, useLocation } from "wouter";

import { type Role, useAccess, useGet } from "./api";
import { Activity } from "./screens/activity";
import { BatchScreen, Batches } from "./screens/jobs/batches";
import { JobScreen } from "./screens/jobs/job";
import { Jobs } from "./screens/jobs/list";
import { Playground } from "./screens/jobs/playground";
import { Keys } from "./screens/keys";
import { Decisions } from "./screens/network/decisions";
import { Network } from "./screens/network/network";
import { SourceScreen } from "./screens/network/source";
import { Overview } from "./screens/overview";
import { Sandboxes } from "./screens/sandboxes/list";
import { SandboxScreen } from "./screens/sandboxes/sandbox";
import { Secrets } from "./screens/secrets";
import { BuildScreen } from "./screens/templates/builds";
import { Templates, TemplateScreen } from "./screens/templates/templates";
import { Tenants } from "./screens/tenants";
import { Usage } from "./screens/usage";
import { Volumes, VolumeScreen } from "./screens/volumes";
import { signOut } from "./session";
import { applyTheme, chosenTheme, themes } from "./theme";
import { Action } from "./ui/action";
import { Select } from "./ui/fields";
import { Page } from "./ui/page";
import { Boundary, Empty } from "./ui/states";

interface Section {
  title: string;
  path: string;
  screen: () => ReactNode;
  least?: Role;
  startsGroup?: boolean;
}

const sections: Section[] = [
  { title: "Overview", path: "/", screen: Overview },
  { title: "Jobs", path: "/jobs", screen: Jobs, startsGroup: true },
  { title: "Batches", path: "/batches", screen: Batches },
  { title: "Playground", path: "/playground", screen: Playground, least: "runner" },
  { title: "Sandboxes", path: "/sandboxes", screen: Sandboxes },
  { title: "Network", path: "/network", screen: Network },
  { title: "Templates", path: "/templates", screen: Templates, startsGroup: true },
  { title: "Volumes", path: "/volumes", screen: Volumes },
  { title: "Secrets", path: "/secrets", screen: Secrets },
  { title: "Usage", path: "/usage", screen: Usage, startsGroup: true },
  { title: "Keys", path: "/keys", screen: Keys, least: "owner" },
  { title: "Activity", path: "/activity", screen: Activity, least: "owner" },
  { title: "Tenants", path: "/tenants", screen: Tenants, least: "admin" },
];

export function Shell({ isDisconnected }: { isDisconnected: boolean }): ReactNode {
  const { key, may } = useAccess();
  const [path] = useLocation();
  const [, first = "", second = ""] = path.split("/");
  const allowed = sections.filter(({ least = "viewer" }) => may(least));

  // A new screen takes the focus, as a new page would. A tab of the same one does not.
  const main = useRef<HTMLElement>(null);
  const screen = `${first}/${second}`;
  const shown = useRef(screen);
  useEffect(() => {
    if (shown.current !== screen) main.current?.focus();
    shown.current = screen;
  }, [screen]);

  return (
    <div className="shell">
      <header>
        <button className="skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <div className="brand">Bulkhead</div>
        {may("admin") ? (
          <TenantChoice section={first} />
        ) : (
          <div className="tenant">{key.tenant}</div>
        )}
        <nav aria-label="Sections">
          {allowed.map((each) => (
            <Link
              key={each.path}
              href={each.path}
              className={each.startsGroup ? "starts-group" : undefined}
              aria-current={each.path === `/${first}` ? "page" : undefined}
            >
              {each.title}
            </Link>
          ))}
        </nav>
      </header>
      <main ref={main} tabIndex={-1}>
        <div role="status">
          {isDisconnected && (
            <p className="notice warn sticky">
              Disconnected. What you see may be out of date, until the server answers again.
            </p>
          )}
        </div>
        <Boundary key={screen}>
          <Screens allowed={allowed} />
        </Boundary>
      </main>
      <footer>
        <span className="muted">
          {key.name || key.id} ({key.role})
        </span>
        <Select label="Theme" options={themes} defaultValue={chosenTheme()} onChoice={applyTheme} />
        <Action label="Sign out" least="viewer" run={signOut} />
      </footer>
    </div>
  );
}

function Screens({ allowed }: { allowed: Section[] }): ReactNode {
  return (
    <Switch>
      {allowed.map(({ path, screen }) => (
        <Route key={path} path={path} component={screen} />
      ))}
      <Route path="/jobs/:id/:tab?">{(found) => <JobScreen {...found} />}</Route>
      <Route path="/batches/:id">{(found) => <BatchScreen {...found} />}</Route>
      <Route path="/sandboxes/:id/:tab?">{(found) => <SandboxScreen {...found} />}</Route>
      <Route path="/network/:id">
        {({ id }) => <SourceScreen id={id} otherwise={<Decisions id={id} />} />}
      </Route>
      <Route path="/templates/:name">{(found) => <TemplateScreen {...found} />}</Route>
      <Route path="/builds/:id">{(found) => <BuildScreen {...found} />}</Route>
      <Route path="/volumes/:name/:tab?">{(found) => <VolumeScreen {...found} />}</Route>
      <Page title="Not found">
        <Empty>There is no such page, or none for your key’s role.</Empty>
      </Page>
    </Switch>
  );
}

function TenantChoice({ section }: { section: string }): ReactNode {
  const { tenant, installation } = useAccess();
  const [, navigate] = useLocation();
  const { data } = useGet<TenantList>("/v1/tenants", { from: installation, everyMs: 10_000 });
  const kept = sections.some(({ path }) => path === `/${section}`) ? section : "";
  return (
    <div className="tenant">
      <Select
        label="Tenant"
        options={[...new Set([tenant, ...(data?.tenants ?? []).map(({ name }) => name)])].sort()}
        value={tenant}
        onChoice={(name) => {
          navigate(`~/console/${name}/${kept}`);
        }}
      />
    </div>
  );
}
