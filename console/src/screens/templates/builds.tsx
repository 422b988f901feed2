import type { BuildNews, TemplateBuild, TemplateBuildList } from "bulkhead";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { useAddress } from "../../address";
import { route, useAccess, useGet } from "../../api";
import { duration, printed, sentence, share } from "../../format";
import { Action } from "../../ui/action";
import { Log, type Piece } from "../../ui/log";
import { Facts, Page } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { Pages, Table } from "../../ui/table";
import { State, Time } from "../../ui/values";

const isOver = ({ state }: TemplateBuild): boolean => state !== "QUEUED" && state !== "RUNNING";

function timeTaken({ createdAt = "", finishedAt }: TemplateBuild): string {
  return finishedAt ? duration(Date.parse(finishedAt) - Date.parse(createdAt)) : "";
}

export function Builds(): ReactNode {
  const query = { limit: 20, pageToken: useAddress().get("page") };
  return (
    <Loaded query={useGet<TemplateBuildList>("/v1/builds", { query })}>
      {({ builds, nextPageToken }) => (
        <>
          <Table
            label="Builds"
            rows={builds}
            keyOf={({ id }) => id}
            empty="Nothing has been built lately."
            columns={{
              Build: ({ id, name }) => <Link href={route`/builds/${id}`}>Build of {name}</Link>,
              State: ({ state }) => <State of={state} />,
              "Took#": timeTaken,
              "Started#": ({ createdAt }) => <Time at={createdAt} />,
            }}
          />
          <Pages next={nextPageToken} />
        </>
      )}
    </Loaded>
  );
}

export function BuildScreen({ id }: { id: string }): ReactNode {
  const { api, patient } = useAccess();
  const path = route`/v1/builds/${id}`;
  const query = useGet<TemplateBuild>(path, { isFinal: isOver, everyMs: 1000 });
  async function* read(signal: AbortSignal): AsyncGenerator<Piece> {
    for await (const { name, data } of patient.events(`${path}/logs`, { signal })) {
      if (name === "result") return;
      const { text, step, steps, cached } = data as BuildNews;
      const heading = `[${String(step)}/${String(steps)}] ${text}${cached ? " (cached)" : ""}\n`;
      yield name === "step" ? { kind: "step", text: heading } : { kind: "stdout", text };
    }
  }
  const cancel = (
    <Action
      label="Cancel build"
      kind="danger"
      title="Cancel this build?"
      run={() => api.request("POST", `${path}/cancel`)}
    >
      <p>The steps that it has finished stay in the cache.</p>
    </Action>
  );
  const { data } = query;
  return (
    <Page
      title={data ? `Build of ${data.name}` : "Build"}
      within={["Templates", "/templates"]}
      badge={data && <State of={data.state} />}
      actions={data && !isOver(data) && cancel}
    >
      <Loaded query={query}>
        {(build) => (
          <>
            <Facts
              facts={{
                Started: <Time at={build.createdAt} />,
                Took: timeTaken(build),
                Step: share(build.step, build.steps),
                Version: build.version && (
                  <Link href={route`/templates/${build.name}`}>{build.version.slice(0, 12)}</Link>
                ),
              }}
            />
            {build.error && <p className="notice bad">{sentence(printed(build.error))}</p>}
            <Log label="Build log" read={read} isLive={!isOver(build)} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
