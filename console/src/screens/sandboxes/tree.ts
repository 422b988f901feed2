// Lays a family's snapshots out in rows, as a graph of commits is.
import type { Sandbox, SandboxFamily, Snapshot } from "bulkhead";

/** A snapshot, or a sandbox as it is now. */
export interface Point {
  id: string;
  parentId: string;
  sandboxId: string;
  snapshot?: Snapshot;
  state?: Sandbox["state"];
}

export interface Row extends Point {
  /** For each lane to the left of its own, whether a line passes through. */
  lanes: boolean[];
  comes: "first" | "straight" | "branching";
  goesOn: boolean;
}

export function layOut({ snapshots, sandboxes }: SandboxFamily): Row[] {
  const points: Point[] = [
    ...snapshots.map((snapshot) => ({ ...snapshot, snapshot })),
    ...sandboxes.map(({ id, snapshotId, state }) => ({
      id,
      parentId: snapshotId,
      sandboxId: id,
      state,
    })),
  ];
  const known = new Set(snapshots.map(({ id }) => id));
  const children = new Map<string, Point[]>();
  for (const point of points) {
    const parent = known.has(point.parentId) ? point.parentId : "";
    children.set(parent, [...(children.get(parent) ?? []), point]);
  }

  const rows: Row[] = [];
  const addLine = (start: Point, lanes: boolean[], comes: Row["comes"]): void => {
    for (let point: Point | undefined = start; point; comes = "straight") {
      const sandboxId: string = point.sandboxId;
      const all: Point[] = children.get(point.id) ?? [];
      // A line goes on with its sandbox's latest child. What a rollback left behind is a branch.
      const next: Point | undefined = all.findLast((child) => child.sandboxId === sandboxId);
      const branches = all.filter((child) => child !== next);
      rows.push({ ...point, lanes, comes, goesOn: all.length > 0 });
      for (const branch of branches) {
        addLine(branch, [...lanes, next !== undefined || branch !== branches.at(-1)], "branching");
      }
      point = next;
    }
  };
  for (const root of children.get("") ?? []) addLine(root, [], "first");
  return rows;
}
