import type { DailyUsage, UsageReport } from "bulkhead";
import type { ReactNode } from "react";

import { useAddress } from "../address";
import { useAccess, useGet } from "../api";
import { save } from "../download";
import { count, duration } from "../format";
import { Action } from "../ui/action";
import { Chart } from "../ui/chart";
import { Filter, Select } from "../ui/fields";
import { Page } from "../ui/page";
import { Loaded } from "../ui/states";
import { LongTable } from "../ui/table";

const seconds = (value: number): string => duration(value * 1000);

/** Each day's sum, from the first with any use to the last. */
function byDay(days: DailyUsage[], of: (usage: DailyUsage) => number): number[] {
  const numberOf = ({ day }: DailyUsage): number => Date.parse(day) / 86_400_000;
  const first = days.reduce((least, usage) => Math.min(least, numberOf(usage)), Infinity);
  const sums: (number | undefined)[] = [];
  for (const usage of days)
    sums[numberOf(usage) - first] = (sums[numberOf(usage) - first] ?? 0) + of(usage);
  return Array.from(sums, (sum) => sum ?? 0);
}

export function Usage(): ReactNode {
  const { api, may } = useAccess();
  const address = useAddress();
  const allTenants = address.get("tenants") === "all";
  const query = { from: address.get("from"), to: address.get("to"), allTenants };
  const download = async (): Promise<void> => {
    const reply = await api.download("/v1/usage", { query: { ...query, format: "csv" } });
    save("usage.csv", await reply.blob());
  };
  return (
    <Page title="Usage" actions={<Action label="Download CSV" least="viewer" run={download} />}>
      <div className="filters">
        <Filter label="From" name="from" input={{ type: "date" }} />
        <Filter label="To" name="to" input={{ type: "date" }} />
        {may("admin") && (
          <Select
            label="Of"
            options={["", "all"]}
            show={(option) => (option ? "all tenants" : "this tenant")}
            value={allTenants ? "all" : ""}
            onChoice={(tenants) => {
              address.set({ tenants, page: "" });
            }}
          />
        )}
        <span className="muted">Days are in UTC, and the last 30 by default.</span>
      </div>
      <Loaded query={useGet<UsageReport>("/v1/usage", { query, everyMs: 10_000 })}>
        {({ days }) => (
          <>
            {days.length > 0 && (
              <div className="columns">
                <Chart
                  title="Jobs a day"
                  values={byDay(days, (day) => day.jobs)}
                  show={count}
                  slots={30}
                />
                <Chart
                  title="vCPU time a day"
                  values={byDay(days, (day) => day.vcpuSeconds)}
                  show={seconds}
                  slots={30}
                />
              </div>
            )}
            <LongTable
              label="Usage"
              rows={days.toSorted((a, b) => b.day.localeCompare(a.day))}
              empty="Nothing was used in these days."
              columns={{
                Day: ({ day }) => day,
                Tenant: allTenants && (({ tenant }) => tenant),
                "Jobs#": ({ jobs }) => count(jobs),
                "Job time#": ({ jobSeconds }) => seconds(jobSeconds),
                "Sandbox time#": ({ sandboxSeconds }) => seconds(sandboxSeconds),
                "vCPU time#": ({ vcpuSeconds }) => seconds(vcpuSeconds),
                "Memory, GiB-seconds#": ({ memoryGibSeconds }) => count(memoryGibSeconds),
              }}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}
