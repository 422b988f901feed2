// One point of a timeline, and what can be done from there.
import { useQuery } from "@tanstack/react-query";
import type { FileChange, FileChangeList, Sandbox, Snapshot } from "bulkhead";
import type { ReactNode } from "react";
import { useLocation } from "wouter";

import { route, useAccess } from "../../api";
import { bytes, duration, name, words } from "../../format";
import { Action } from "../../ui/action";
import { Facts, Section } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { LongTable } from "../../ui/table";
import { Badge, Time, type Tone } from "../../ui/values";

const tones: Record<FileChange["kind"], Tone> = {
  KIND_UNSPECIFIED: "quiet",
  ADDED: "good",
  MODIFIED: "warn",
  REMOVED: "bad",
};

export function SnapshotPanel(props: {
  sandbox: Sandbox;
  snapshot: Snapshot;
  title: string;
}): ReactNode {
  const { sandbox, snapshot, title } = props;
  const { api, may } = useAccess();
  const [, navigate] = useLocation();
  const fork = async (): Promise<void> => {
    const { env, metadata, egress } = sandbox;
    // Headers are sealed for the sandbox that has them.
    const policy = egress && { ...egress, headers: [] };
    const { id } = await api.createSandbox({
      snapshotId: snapshot.id,
      env,
      metadata,
      egress: policy,
    });
    navigate(route`/sandboxes/${id}`);
  };
  const rollBack = (): Promise<void> => api.sandbox(sandbox.id).rollback(snapshot.id);
  const remove = (): Promise<unknown> => api.request("DELETE", route`/v1/snapshots/${snapshot.id}`);
  return (
    <div>
      <div className="heading">
        <h2>{title}</h2>
        <div className="actions">
          <Action label="Fork from here" run={fork} />
          <Action label="Roll back" kind="danger" title="Roll back to this point?" run={rollBack}>
            <p>
              The memory, processes and files of <code>{sandbox.id}</code> become those of “{title}
              ”. What no snapshot has is lost.
            </p>
          </Action>
          {["MANUAL", "FREEZE"].includes(snapshot.kind) && (
            <Action
              label="Delete snapshot"
              kind="danger"
              title="Delete this snapshot?"
              run={remove}
            >
              <p>Nothing can then be forked from “{title}”, or rolled back to it.</p>
            </Action>
          )}
        </div>
      </div>
      <Facts
        facts={{
          Snapshot: <span className="mono">{snapshot.id}</span>,
          Taken: <Time at={snapshot.createdAt} />,
          Added: bytes(snapshot.storedBytes),
          "Stood still for": snapshot.pausedMs > 0 && duration(snapshot.pausedMs),
        }}
      />
      {may("runner") && <Changes sandbox={sandbox} since={snapshot.id} />}
    </div>
  );
}

function Changes({ sandbox, since }: { sandbox: Sandbox; since: string }): ReactNode {
  const { api, tenant } = useAccess();
  const path = route`/v1/sandboxes/${sandbox.id}/diff`;
  // It starts a copy of the snapshot, so it is not polled.
  const diff = useQuery({
    queryKey: [tenant, path, since],
    queryFn: ({ signal }) =>
      api.request<FileChangeList>("GET", path, { query: { snapshotId: since }, signal }),
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  return (
    <Section title="Changes since" note="In this sandbox’s files, as its guest tells them">
      <Loaded query={diff}>
        {({ changes }) => (
          <LongTable
            label="Changes"
            rows={changes}
            empty="No file has changed."
            columns={{
              Change: ({ kind }) => <Badge tone={tones[kind]}>{words(kind)}</Badge>,
              Path: (change) => <span className="mono">{name(change.path)}</span>,
            }}
          />
        )}
      </Loaded>
    </Section>
  );
}
