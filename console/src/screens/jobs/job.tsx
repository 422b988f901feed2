import type { UseQueryResult } from "@tanstack/react-query";
import type { Job, JobSpec } from "bulkhead";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";

import { always, route, useAccess, useGet } from "../../api";
import { decodeBase64, save } from "../../download";
import { duration, mib, printed, sentence } from "../../format";
import { Action } from "../../ui/action";
import { Log, type Piece } from "../../ui/log";
import { Facts, Page, Tabs } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { Text } from "../../ui/text";
import { Pairs, Time } from "../../ui/values";
import { Decisions } from "../network/decisions";
import { Cases } from "./cases";
import { Code } from "./code";
import { JobFiles } from "./files";
import { JobState } from "./list";
import { Phases } from "./phases";

/** Without its output, which may be large. */
export function useJob(id: string): UseQueryResult<Job> {
  const isFinal = (job: Job): boolean => job.state === "FINISHED";
  return useGet(route`/v1/jobs/${id}`, { query: { output: false }, everyMs: 500, isFinal });
}

export function JobScreen({ id, tab }: { id: string; tab?: string }): ReactNode {
  const query = useJob(id);
  const job = query.data;
  return (
    <Page
      title={id}
      within={["Jobs", "/jobs"]}
      badge={job && <JobState job={job} />}
      actions={job && <JobActions job={job} />}
    >
      <Loaded query={query}>
        {(job) => (
          <>
            <Summary job={job} />
            <Tabs
              base={route`/jobs/${id}`}
              chosen={tab ?? (job.result?.verdict && "cases")}
              tabs={{
                Output: <Output job={job} />,
                Code: <Spec id={id}>{(spec) => <Code spec={spec} />}</Spec>,
                Cases: job.result?.verdict && (
                  <Whole id={id}>
                    {({ result }) => (
                      <Spec id={id}>
                        {(spec) => <Cases given={spec.cases} results={result?.cases ?? []} />}
                      </Spec>
                    )}
                  </Whole>
                ),
                Files: job.result && (
                  <Whole id={id}>
                    {({ result }) => (
                      <Spec id={id}>
                        {(spec) => (
                          <JobFiles id={id} given={spec.files} collected={result?.files ?? []} />
                        )}
                      </Spec>
                    )}
                  </Whole>
                ),
                Network: <Decisions id={id} />,
              }}
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Spec(props: { id: string; children: (spec: JobSpec) => ReactNode }): ReactNode {
  const spec = useGet<JobSpec>(route`/v1/jobs/${props.id}/spec`, { isFinal: always });
  return <Loaded query={spec}>{props.children}</Loaded>;
}

function Whole(props: { id: string; children: (finished: Job) => ReactNode }): ReactNode {
  const job = useGet<Job>(route`/v1/jobs/${props.id}`, { isFinal: always });
  return <Loaded query={job}>{props.children}</Loaded>;
}

function JobActions({ job }: { job: Job }): ReactNode {
  const { api } = useAccess();
  const [, navigate] = useLocation();
  const rerun = async (): Promise<void> => {
    navigate(route`/jobs/${(await api.rerun(job.id)).id}`);
  };
  const download = async (): Promise<void> => {
    const { result } = await api.job(job.id);
    const exact = result?.stdoutBase64;
    save(`${job.id}.txt`, exact ? decodeBase64(exact) : (result?.stdout ?? ""));
  };
  return job.result ? (
    <>
      <Action label="Download stdout" least="viewer" run={download} />
      <Action label="Run again" run={rerun} />
    </>
  ) : (
    <Action
      label="Cancel job"
      kind="danger"
      title="Cancel this job?"
      run={() => api.cancel(job.id)}
    >
      <p>Its VM is destroyed. What it has printed is kept.</p>
    </Action>
  );
}

export function Summary({ job }: { job: Job }): ReactNode {
  const { result, batchId } = job;
  return (
    <>
      <Facts
        facts={{
          Submitted: <Time at={job.submittedAt} />,
          Took: result?.timings && duration(result.timings.totalMs),
          Language: job.language,
          Template: job.template,
          "Ran on": result?.vmm,
          CPU: result?.usage && duration(result.usage.cpuMs),
          Memory: result?.usage && mib(result.usage.peakMemoryMib),
          Attempts: job.attempts > 1 && job.attempts,
          Key: job.createdBy,
          Batch: batchId && <Link href={route`/batches/${batchId}`}>{batchId}</Link>,
          Labels: Object.keys(job.labels).length > 0 && <Pairs of={job.labels} />,
        }}
      />
      {result?.timings && <Phases timings={result.timings} />}
      {result?.error && <p className="notice bad">{sentence(printed(result.error))}</p>}
      {result?.egress?.alert && (
        <p className="notice bad">
          Its tripwire went off: {sentence(printed(result.egress.alert.cause))}
        </p>
      )}
      {result?.truncated && (
        <p className="notice warn">Its output or its files were cut at their limit.</p>
      )}
      {result?.missedNetwork && (
        <p className="notice warn">It tried to reach a network, and had none.</p>
      )}
    </>
  );
}

export function Output({ job }: { job: Job }): ReactNode {
  const { patient } = useAccess();
  async function* read(signal: AbortSignal): AsyncGenerator<Piece> {
    for await (const { stream, text } of patient.logs(job.id, { signal }))
      yield { kind: stream, text };
  }
  if (job.result?.outcome === "COMPILE_ERROR") {
    return (
      <Whole id={job.id}>
        {({ result }) => <Text label="Output" text={result?.compile?.stderr ?? ""} />}
      </Whole>
    );
  }
  return <Log key={job.id} label="Output" read={read} isLive={!job.result} />;
}
