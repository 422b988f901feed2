import type { UseQueryResult } from "@tanstack/react-query";
import type { ProcessInfo, ProcessList } from "bulkhead";
import { lazy, type ReactNode, Suspense } from "react";
import { Link } from "wouter";

import { useAddress } from "../../address";
import { route, useAccess, useGet } from "../../api";
import { name } from "../../format";
import { Action } from "../../ui/action";
import { Empty, Loaded, Loading } from "../../ui/states";
import { LongTable } from "../../ui/table";
import { Badge, State, Time } from "../../ui/values";

const Terminal = lazy(() => import("./terminal"));

function useProcesses(id: string): UseQueryResult<ProcessList> {
  return useGet(route`/v1/sandboxes/${id}/processes`, { query: { wake: false } });
}

function ProcessState({ running, timedOut, signal, exitCode }: ProcessInfo): ReactNode {
  if (running || timedOut) return <State of={running ? "RUNNING" : "TIMED_OUT"} />;
  if (signal) return <Badge tone="bad">signal {signal}</Badge>;
  return <Badge tone={exitCode === 0 ? "good" : "bad"}>exit {exitCode}</Badge>;
}

const commandOf = (process: ProcessInfo): string =>
  name(process.command.join(" ").slice(0, 300)) || "(none)";

export function Processes({ id }: { id: string }): ReactNode {
  const { api, may } = useAccess();
  const kill = (process: ProcessInfo): Promise<unknown> =>
    api.request("DELETE", route`/v1/sandboxes/${id}/processes/${process.id}`);
  return (
    <Loaded query={useProcesses(id)}>
      {({ processes }) => (
        <LongTable
          label="Processes"
          rows={processes.toSorted((a, b) => +b.running - +a.running || b.pid - a.pid)}
          keyOf={(process) => process.id}
          empty="No process has been started in the background."
          columns={{
            "PID#": (process) => process.pid,
            Command: (process) => (
              <Link
                className="mono clipped"
                href={route`/sandboxes/${id}/terminal?process=${process.id}`}
              >
                {commandOf(process)}
              </Link>
            ),
            State: ProcessState,
            User: (process) => name(process.user),
            Started: (process) => <Time at={process.startedAt} />,
            Actions:
              may("runner") &&
              ((process) =>
                process.running && (
                  <Action
                    label="Kill"
                    kind="danger"
                    title="Kill this process?"
                    run={() => kill(process)}
                  >
                    <p>
                      <code>{commandOf(process)}</code> ends, with all that it started.
                    </p>
                  </Action>
                )),
          }}
        />
      )}
    </Loaded>
  );
}

/** The process that the URL names, or else the console's own shell. */
export function TerminalTab({ id }: { id: string }): ReactNode {
  const { api, may } = useAccess();
  const address = useAddress();
  const query = useProcesses(id);
  const start = async (): Promise<void> => {
    const shell = ["sh", "-c", "command -v bash >/dev/null && exec bash --login; exec sh"];
    const body = {
      command: shell,
      pty: { columns: 80, rows: 24 },
      env: { TERM: "xterm-256color" },
      tag: "console",
    };
    const process = await api.request<ProcessInfo>("POST", route`/v1/sandboxes/${id}/processes`, {
      body,
    });
    await query.refetch();
    address.set({ process: process.id });
  };
  const named = address.get("process");
  const isWanted = (each: ProcessInfo): boolean =>
    named ? each.id === named : each.running && each.tag === "console";
  return (
    <Loaded query={query}>
      {({ processes }) => {
        const process = processes.findLast(isWanted);
        const button = (
          <Action label="New shell" kind={process ? undefined : "primary"} run={start} />
        );
        if (!process) {
          return (
            <Empty>
              {may("runner") ? button : "Choose one of its processes to watch its output."}
            </Empty>
          );
        }
        return (
          <>
            <div className="heading">
              <h2 className="mono clipped">
                {process.tag === "console" ? "shell" : commandOf(process)}
              </h2>
              <ProcessState {...process} />
              <span className="muted">Shift+Tab leaves it</span>
              <div className="actions">{button}</div>
            </div>
            <Suspense fallback={<Loading />}>
              <Terminal key={process.id} sandbox={id} process={process} />
            </Suspense>
          </>
        );
      }}
    </Loaded>
  );
}
