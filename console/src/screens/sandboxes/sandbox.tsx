import type { Sandbox } from "bulkhead";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";

import { route, useAccess, useGet } from "../../api";
import { mib, printed, sentence, size } from "../../format";
import { Action } from "../../ui/action";
import { Field } from "../../ui/fields";
import { FileBrowser } from "../../ui/file_browser";
import { Facts, Page, Section, Tabs } from "../../ui/page";
import { Empty, Loaded } from "../../ui/states";
import { Pairs, Time } from "../../ui/values";
import { Decisions } from "../network/decisions";
import { SandboxState } from "./list";
import { Policy } from "./policy";
import { Ports } from "./ports";
import { Processes, TerminalTab } from "./processes";
import { Timeline } from "./timeline";
import { SandboxUsage } from "./usage";

export function SandboxScreen({ id, tab }: { id: string; tab?: string }): ReactNode {
  const query = useGet<Sandbox>(route`/v1/sandboxes/${id}`);
  const sandbox = query.isError ? undefined : query.data;
  return (
    <Page
      title={id}
      within={["Sandboxes", "/sandboxes"]}
      badge={sandbox && <SandboxState {...sandbox} />}
      actions={sandbox && <SandboxActions sandbox={sandbox} />}
    >
      <Loaded query={query}>{(sandbox) => <Views sandbox={sandbox} tab={tab} />}</Loaded>
    </Page>
  );
}

function Views({ sandbox, tab }: { sandbox: Sandbox; tab?: string }): ReactNode {
  const { id, recovery } = sandbox;
  const inside = (view: ReactNode): ReactNode =>
    sandbox.state === "RUNNING" ? (
      view
    ) : (
      <Empty>This sandbox is paused. Looking at it does not wake it.</Empty>
    );
  return (
    <>
      <Facts
        facts={{
          Created: <Time at={sandbox.createdAt} />,
          [sandbox.pauseOnExpiry ? "Pauses" : "Expires"]: sandbox.expiresAt && (
            <Time at={sandbox.expiresAt} />
          ),
          Template: sandbox.template,
          Size: size(sandbox),
          Disk: mib(sandbox.diskMib),
          "Runs on": sandbox.vmm,
          "Paused because": printed(sandbox.pauseReason),
          Key: sandbox.createdBy,
          Volumes:
            sandbox.volumes.length > 0 &&
            sandbox.volumes.map(({ name, path }) => (
              <Link key={path} className="chip" href={route`/volumes/${name}`}>
                {name} at {path}
              </Link>
            )),
          Metadata: Object.keys(sandbox.metadata).length > 0 && <Pairs of={sandbox.metadata} />,
        }}
      />
      {recovery && (
        <p className="notice warn">
          It lost its VM <Time at={recovery.at} />, and went back to its last snapshot.{" "}
          {sentence(printed(recovery.cause))}
        </p>
      )}
      <Tabs
        base={route`/sandboxes/${id}`}
        chosen={tab}
        tabs={{
          Timeline: <Timeline sandbox={sandbox} />,
          Terminal: inside(<TerminalTab id={id} />),
          Files: inside(
            <FileBrowser
              files={route`/v1/sandboxes/${id}/files`}
              home="."
              query={{ wake: false }}
            />,
          ),
          Processes: inside(<Processes id={id} />),
          Usage: inside(<SandboxUsage id={id} />),
          Ports: inside(<Ports id={id} />),
          Network: (
            <>
              <Policy sandbox={sandbox} />
              <Section title="Decisions">
                <Decisions id={id} />
              </Section>
            </>
          ),
        }}
      />
    </>
  );
}

function SandboxActions({ sandbox: { id, state, frozen } }: { sandbox: Sandbox }): ReactNode {
  const handle = useAccess().api.sandbox(id);
  const [, navigate] = useLocation();
  const fork = async (): Promise<void> => {
    navigate(route`/sandboxes/${(await handle.fork())[0]?.id ?? id}`);
  };
  const remove = async (): Promise<void> => {
    await handle.delete();
    navigate("/sandboxes");
  };
  return (
    <>
      <Action
        label={state === "RUNNING" ? "Pause" : "Resume"}
        title={frozen ? "Resume a frozen sandbox?" : undefined}
        run={() => (state === "RUNNING" ? handle.pause() : handle.resume())}
      >
        {frozen && (
          <p>Its tripwire froze it. It goes on without a network, until its policy is set again.</p>
        )}
      </Action>
      <Action
        label="Snapshot"
        title="Take a snapshot"
        run={({ text }) => handle.snapshot(text("name"))}
      >
        <Field label="Name" name="name" placeholder="Optional" />
      </Action>
      <Action label="Fork" run={fork} />
      <Action label="Delete" kind="danger" title="Delete this sandbox?" run={remove}>
        <p>Its processes and files are lost. Snapshots that were taken by hand stay.</p>
      </Action>
    </>
  );
}
