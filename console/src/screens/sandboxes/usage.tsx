import type { Usage, UsageList } from "bulkhead";
import type { ReactNode } from "react";

import { route, useGet } from "../../api";
import { bytes, count, share } from "../../format";
import { Chart } from "../../ui/chart";
import { Empty, Loaded } from "../../ui/states";

export function SandboxUsage({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useGet<UsageList>(route`/v1/sandboxes/${id}/usage`)}>
      {({ samples }) => {
        const last = samples.at(-1);
        if (!last) return <Empty>The first sample comes in a few seconds.</Empty>;
        const chart = (
          title: string,
          of: (sample: Usage) => number,
          top: number,
          caption: string,
        ): ReactNode => (
          <Chart
            {...{ title, top, caption }}
            values={samples.slice(-720).map(of)}
            show={count}
            slots={60}
          />
        );
        return (
          <>
            <div className="columns narrow">
              {chart("CPU", (each) => each.cpuPercent, 100, `${count(last.cpuPercent)}%`)}
              {chart(
                "Memory",
                (each) => each.memoryUsed,
                last.memoryTotal,
                share(last.memoryUsed, last.memoryTotal, bytes),
              )}
              {chart(
                "Disk",
                (each) => each.diskUsed,
                last.diskTotal,
                share(last.diskUsed, last.diskTotal, bytes),
              )}
            </div>
            <p className="muted">
              A sample every five seconds since it was first asked, as its guest tells it.
            </p>
          </>
        );
      }}
    </Loaded>
  );
}
