import type { Timings } from "bulkhead";
import type { ReactNode } from "react";

import { duration } from "../../format";

export const phases: Record<string, (timings: Timings) => number> = {
  Queue: (timings) => timings.queueMs,
  Restore: (timings) => timings.restoreMs,
  Record: (timings) => timings.recordMs,
  Run: (timings) => timings.runMs,
  Collect: (timings) => timings.collectMs,
};

/** Where one job's time went. */
export function Phases({ timings }: { timings: Timings }): ReactNode {
  const parts = Object.entries(phases).map(([title, of]) => ({ title, ms: of(timings) }));
  return (
    <div className="phases">
      <div className="bar" aria-hidden>
        {parts.map(({ title, ms }) => (
          <span key={title} style={{ flexGrow: ms }} />
        ))}
      </div>
      <ul aria-label="Phases">
        {parts.map(({ title, ms }) => (
          <li key={title}>
            {title} <span className="muted">{duration(ms)}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}
