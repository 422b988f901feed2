import type {
  JobList,
  PoolStatus,
  QueueStatus,
  Size,
  TemplateStatus,
  Timings,
  WorkerStatus,
} from "bulkhead";
import type { ReactNode } from "react";

import { useAccess, useGet } from "../api";
import { count, duration, mib, share, size } from "../format";
import { Chart } from "../ui/chart";
import { Facts, Page, Section } from "../ui/page";
import { Empty, Loaded } from "../ui/states";
import { LongTable, Table } from "../ui/table";
import { Badge, Meter } from "../ui/values";
import { phases } from "./jobs/phases";

function total<Item>(items: Item[], of: (item: Item) => number): string {
  return count(items.reduce((sum, item) => sum + of(item), 0));
}

export function Overview(): ReactNode {
  const pool = useGet<PoolStatus>("/v1/pool", { from: useAccess().installation });
  const jobs = useGet<JobList>("/v1/jobs", { query: { limit: 50 }, everyMs: 5000 });
  return (
    <Page title="Overview">
      <Loaded query={pool}>
        {({ queues, templates, workers }) => (
          <>
            <Facts
              large
              facts={{
                "Unfinished jobs": total(queues, (queue) => queue.unfinished),
                "Running jobs": total(workers, (worker) => worker.running),
                "Running sandboxes": total(workers, (worker) => worker.sandboxes),
                "Ready VMs": total(templates, (template) => template.ready),
                Workers: count(workers.length),
              }}
            />
            <Section title="Latency" note="Of this tenant’s latest jobs">
              <Loaded query={jobs}>
                {(list) => (
                  <Latency timings={list.jobs.flatMap((job) => job.result?.timings ?? [])} />
                )}
              </Loaded>
            </Section>
            <Workers workers={workers} />
            <div className="columns">
              <Queues queues={queues} />
              <Pools pools={templates} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Latency({ timings }: { timings: Timings[] }): ReactNode {
  if (timings.length === 0) return <Empty>No job has finished lately.</Empty>;
  const rank = (phase: (each: Timings) => number, part: number): string =>
    duration(timings.map(phase).sort((a, b) => a - b)[Math.ceil(part * timings.length) - 1] ?? 0);
  const hits = timings.filter(({ poolHit }) => poolHit).length;
  return (
    <div className="columns">
      <Chart
        title="Each job’s time"
        caption={`${share(hits, timings.length)} found a VM ready`}
        values={timings.map(({ totalMs }) => totalMs).reverse()}
        show={duration}
        slots={50}
      />
      <Table
        label="Latency"
        rows={Object.entries({ ...phases, Total: (each: Timings) => each.totalMs })}
        empty=""
        columns={{
          Phase: ([title]) => title,
          "Median#": ([, phase]) => rank(phase, 0.5),
          "90th percentile#": ([, phase]) => rank(phase, 0.9),
          "Slowest#": ([, phase]) => rank(phase, 1),
        }}
      />
    </div>
  );
}

function Workers({ workers }: { workers: WorkerStatus[] }): ReactNode {
  const promised = (label: string, part: keyof Size, show = count) =>
    function Promised({ used, capacity }: WorkerStatus): ReactNode {
      const [value = 0, max = 0] = [used?.[part], capacity?.[part]];
      return <Meter {...{ label, value, max }} text={share(value, max, show)} />;
    };
  return (
    <Section title="Workers">
      <LongTable
        label="Workers"
        rows={workers}
        keyOf={(worker) => worker.name}
        empty="No worker is running, so jobs wait in their queue."
        columns={{
          Name: (worker) => (
            <>
              {worker.name} {worker.draining && <Badge tone="warn">draining</Badge>}
            </>
          ),
          Isolation: (worker) => `${worker.vmm} (${worker.accelerator})`,
          "Jobs#": (worker) => share(worker.running, worker.places),
          "Sandboxes#": (worker) => worker.sandboxes,
          vCPUs: promised("vCPUs", "vcpus"),
          Memory: promised("Memory", "memoryMib", mib),
          Disk: promised("Disk", "diskMib", mib),
        }}
      />
    </Section>
  );
}

function Queues({ queues }: { queues: QueueStatus[] }): ReactNode {
  return (
    <Section title="Queues">
      <Table
        label="Queues"
        rows={queues.toSorted((a, b) => b.unfinished - a.unfinished)}
        keyOf={(queue) => queue.tenant}
        empty="There is no queue yet."
        columns={{
          Tenant: (queue) => queue.tenant,
          "Unfinished#": (queue) => count(queue.unfinished),
          "VMs#": (queue) => share(queue.vms, queue.maxVms),
          "Memory#": (queue) => share(queue.used?.memoryMib, queue.quota?.memoryMib, mib),
        }}
      />
    </Section>
  );
}

function Pools({ pools }: { pools: TemplateStatus[] }): ReactNode {
  return (
    <Section title="Warm pools">
      <Table
        label="Warm pools"
        rows={pools}
        empty="No template is in use."
        columns={{
          Template: (pool) => [pool.tenant, pool.name].filter(Boolean).join("/"),
          Size: (pool) => pool.size && size(pool.size),
          Ready: ({ progress, ready, target }) =>
            progress || (
              <Meter label="Ready" value={ready} max={target} text={share(ready, target)} />
            ),
        }}
      />
    </Section>
  );
}
