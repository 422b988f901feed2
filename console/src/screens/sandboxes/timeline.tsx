// A sandbox's history as a tree, with its forks and the sandbox that it is a fork of.
import type { Sandbox, SandboxFamily, Snapshot } from "bulkhead";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { useAddress } from "../../address";
import { route, useGet } from "../../api";
import { bytes, name } from "../../format";
import { Empty, Loaded } from "../../ui/states";
import { State, Time } from "../../ui/values";
import { SnapshotPanel } from "./snapshot";
import { layOut, type Row } from "./tree";

const kinds: Record<Snapshot["kind"], string> = {
  KIND_UNSPECIFIED: "Snapshot",
  MANUAL: "Snapshot",
  ROLLING: "Automatic snapshot",
  PAUSE: "Paused",
  FORK: "Forked",
  ROLLBACK: "Rolled back",
  ORIGIN: "Fork begins",
  FREEZE: "Frozen by its tripwire",
  BOOT: "Booted afresh",
};

function titleOf(snapshot: Snapshot): string {
  return name(snapshot.name) || kinds[snapshot.kind];
}

export function Timeline({ sandbox }: { sandbox: Sandbox }): ReactNode {
  const at = useAddress().get("at");
  return (
    <Loaded
      query={useGet<SandboxFamily>(route`/v1/sandboxes/${sandbox.id}/family`, { everyMs: 3000 })}
    >
      {(family) => {
        const chosen = family.snapshots.find(({ id }) => id === at);
        return (
          <div className="columns">
            <div>
              <ol className="timeline" aria-label="Timeline">
                {layOut(family).map((row) => (
                  <Entry key={row.id} row={row} isOwn={row.sandboxId === sandbox.id} />
                ))}
              </ol>
              {family.truncated && <p className="muted">Only its nearest relatives are shown.</p>}
            </div>
            {chosen ? (
              <SnapshotPanel
                key={chosen.id}
                sandbox={sandbox}
                snapshot={chosen}
                title={titleOf(chosen)}
              />
            ) : (
              <Empty>
                {family.snapshots.length > 0
                  ? "Choose a point to see what has changed since, to fork from it, or to roll back to it."
                  : "It has no snapshot yet."}
              </Empty>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}

function Entry({ row, isOwn }: { row: Row; isOwn: boolean }): ReactNode {
  const address = useAddress();
  const { id, snapshot, state = "" } = row;
  return (
    <li className={isOwn ? "own" : undefined} aria-level={row.lanes.length + 1}>
      <Lines row={row} />
      {snapshot ? (
        <>
          <Link
            className={snapshot.name ? "named" : undefined}
            href={address.with({ at: id, page: "" })}
            aria-current={id === address.get("at")}
          >
            {titleOf(snapshot)}
          </Link>
          <span className="muted number">
            {snapshot.storedBytes > 0 && `+${bytes(snapshot.storedBytes)}`}
          </span>
          <span className="muted number">
            <Time at={snapshot.createdAt} />
          </span>
        </>
      ) : (
        <span className="now">
          {isOwn ? (
            <strong>This sandbox</strong>
          ) : (
            <Link className="mono" href={route`/sandboxes/${id}`}>
              {id}
            </Link>
          )}{" "}
          <State of={state} />
        </span>
      )}
    </li>
  );
}

const lane = 20;
const height = 30;

function Lines({ row: { lanes, comes, goesOn, snapshot } }: { row: Row }): ReactNode {
  const middleOf = (index: number): number => (index + 0.5) * lane;
  const [x, y] = [middleOf(lanes.length), height / 2];
  const strokes = [
    ...lanes.map((passes, index) => passes && ["M", middleOf(index), 0, "V", height]),
    comes === "straight" && ["M", x, 0, "V", y],
    comes === "branching" && ["M", x - lane, 0, "Q", x - lane, y, x, y],
    goesOn && ["M", x, y, "V", height],
  ];
  return (
    <svg width={(lanes.length + 1) * lane} height={height} aria-hidden>
      <path d={strokes.filter(Boolean).flat().join(" ")} />
      <circle className={snapshot ? undefined : "now"} cx={x} cy={y} r={snapshot ? 4 : 5} />
    </svg>
  );
}
