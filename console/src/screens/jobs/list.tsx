import type { Job, JobList } from "bulkhead";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { useAddress } from "../../address";
import { route, useGet } from "../../api";
import { duration } from "../../format";
import { Filter, pairQuery } from "../../ui/fields";
import { Page } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { Pages, Table } from "../../ui/table";
import { Badge, Pairs, State, Time } from "../../ui/values";

const outcomes = "EXITED SIGNALED TIMED_OUT OUT_OF_MEMORY COMPILE_ERROR CANCELLED REJECTED LOST";
const verdicts = "ACCEPTED WRONG_ANSWER TIME_LIMIT MEMORY_LIMIT RUNTIME_ERROR COMPILE_ERROR";

export function JobState({ job: { state, result } }: { job: Job }): ReactNode {
  if (!result) return <State of={state} />;
  if (result.verdict) return <State of={result.verdict} />;
  if (result.outcome !== "EXITED") return <State of={result.outcome} />;
  return <Badge tone={result.exitCode === 0 ? "good" : "bad"}>exit {result.exitCode}</Badge>;
}

export function Jobs(): ReactNode {
  return (
    <Page title="Jobs">
      <JobTable />
    </Page>
  );
}

export function JobTable({ batchId }: { batchId?: string }): ReactNode {
  const { get } = useAddress();
  const filters = {
    state: get("state"),
    outcome: get("outcome"),
    verdict: get("verdict"),
    ...pairQuery(get("label"), (name) => `labels[${name}]`),
  };
  const list = useGet<JobList>("/v1/jobs", {
    query: { ...filters, batchId, pageToken: get("page") },
  });
  return (
    <>
      <div className="filters">
        <Filter label="State" name="state" options={["QUEUED", "RUNNING", "FINISHED"]} />
        <Filter label="Outcome" name="outcome" options={outcomes.split(" ")} />
        <Filter label="Verdict" name="verdict" options={verdicts.split(" ")} />
        <Filter label="Label" name="label" input={{ placeholder: "name=value" }} />
      </div>
      <Loaded query={list}>
        {({ jobs, nextPageToken }) => (
          <>
            <Table
              label="Jobs"
              rows={jobs}
              keyOf={(job) => job.id}
              empty={
                nextPageToken ? (
                  "None is among these jobs. The next page looks at earlier ones."
                ) : batchId || Object.values(filters).some(Boolean) ? (
                  "No job matches."
                ) : (
                  <>
                    No jobs yet. Run one with <code>bulkhead run -c 'print(6 * 7)'</code>
                  </>
                )
              }
              columns={{
                Job: ({ id }) => (
                  <Link className="mono" href={route`/jobs/${id}`}>
                    {id}
                  </Link>
                ),
                Result: (job) => <JobState job={job} />,
                Language: (job) => job.language || "command",
                Template: (job) => job.template.split("@")[0],
                Labels: (job) => <Pairs of={job.labels} />,
                "Took#": ({ result }) => result?.timings && duration(result.timings.totalMs),
                "Submitted#": (job) => <Time at={job.submittedAt} />,
              }}
            />
            <Pages next={nextPageToken} />
          </>
        )}
      </Loaded>
    </>
  );
}
