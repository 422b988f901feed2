import type { Batch, BatchList } from "bulkhead";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { useAddress } from "../../address";
import { route, useAccess, useGet } from "../../api";
import { count, sentence, share } from "../../format";
import { Action } from "../../ui/action";
import { Facts, Page } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { Pages, Table } from "../../ui/table";
import { Meter, Pairs, State, Time } from "../../ui/values";
import { JobTable } from "./list";

function Progress({ finished, total }: Batch): ReactNode {
  return <Meter label="Finished" value={finished} max={total} text={share(finished, total)} />;
}

function BatchState({ state, cancelRequested }: Batch): ReactNode {
  return <State of={cancelRequested && state === "FINISHED" ? "CANCELLED" : state} />;
}

export function Batches(): ReactNode {
  const list = useGet<BatchList>("/v1/batches", { query: { pageToken: useAddress().get("page") } });
  return (
    <Page title="Batches">
      <Loaded query={list}>
        {({ batches, nextPageToken }) => (
          <>
            <Table
              label="Batches"
              rows={batches}
              keyOf={(batch) => batch.id}
              empty={
                <>
                  No batches yet. Submit one with <code>bulkhead submit --batch jobs.jsonl</code>
                </>
              }
              columns={{
                Batch: ({ id }) => (
                  <Link className="mono" href={route`/batches/${id}`}>
                    {id}
                  </Link>
                ),
                State: BatchState,
                Finished: Progress,
                "Succeeded#": (batch) => count(batch.succeeded),
                Labels: (batch) => <Pairs of={batch.labels} />,
                "Submitted#": (batch) => <Time at={batch.submittedAt} />,
              }}
            />
            <Pages next={nextPageToken} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

export function BatchScreen({ id }: { id: string }): ReactNode {
  const { api } = useAccess();
  const query = useGet<Batch>(route`/v1/batches/${id}`, {
    isFinal: ({ state }) => state === "FINISHED",
  });
  const cancel = (
    <Action
      label="Cancel batch"
      kind="danger"
      title="Cancel this batch?"
      run={() => api.cancelBatch(id)}
    >
      <p>Its jobs that have not finished are cancelled. The others keep their results.</p>
    </Action>
  );
  return (
    <Page
      title={id}
      within={["Batches", "/batches"]}
      badge={query.data && <BatchState {...query.data} />}
      actions={query.data && query.data.state !== "FINISHED" && cancel}
    >
      <Loaded query={query}>
        {(batch) => (
          <>
            <Facts
              facts={{
                Finished: <Progress {...batch} />,
                Succeeded: count(batch.succeeded),
                Submitted: <Time at={batch.submittedAt} />,
                Ended: batch.finishedAt && <Time at={batch.finishedAt} />,
                Key: batch.createdBy,
              }}
            />
            {batch.error && <p className="notice bad">{sentence(batch.error)}</p>}
            <JobTable batchId={id} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
