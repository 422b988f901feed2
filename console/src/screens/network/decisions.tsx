// The gateway's decisions, latest first, for the tenant or for one job or sandbox.
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import type { AuditEvent, AuditLog } from "bulkhead";
import { type ReactNode, useState } from "react";

import { useAddress } from "../../address";
import { queries, useAccess } from "../../api";
import { bytes, name, words } from "../../format";
import { Checkbox, Filter } from "../../ui/fields";
import { Loaded } from "../../ui/states";
import { Table } from "../../ui/table";
import { Badge, Time } from "../../ui/values";
import { Allow } from "./allow";
import { SourceLink } from "./source";

const mostKept = 2000;
const mostShown = 100;

interface Seen {
  events: (AuditEvent & { number: number })[];
  resumeToken?: string;
  isBehind?: boolean;
}

/** Each look reads on from where the last one ended. */
function useDecisions(id: string | undefined, isLive: boolean): UseQueryResult<Seen> {
  const { api, tenant } = useAccess();
  const queryKey = [tenant, "decisions", id];
  return useQuery<Seen>({
    queryKey,
    queryFn: async ({ signal }) => {
      const seen = queries.getQueryData<Seen>(queryKey);
      // A row that is asking something must not be pushed off the page.
      if (seen && (!isLive || document.querySelector("dialog[open]"))) return seen;
      const { events, resumeToken } = seen ?? { events: [] };
      const query = { id, latest: !id, pageToken: resumeToken };
      const page = await api.request<AuditLog>("GET", "/v1/audit", { query, signal });
      const last = events[0]?.number ?? 0;
      const added = page.events.map((event, index) => ({ ...event, number: last + index + 1 }));
      return {
        events: added.length > 0 ? [...added.reverse(), ...events].slice(0, mostKept) : events,
        resumeToken: page.resumeToken,
        isBehind: Boolean(page.nextPageToken),
      };
    },
    structuralSharing: false,
    refetchInterval: ({ state }) => (state.data?.isBehind && !state.error ? 50 : 1000),
    gcTime: 0,
  });
}

function Decision({ allowed, reason, count, detail, alert }: AuditEvent): ReactNode {
  return (
    <span title={name(detail)}>
      <Badge tone={reason === "FAILED" ? "warn" : allowed ? "good" : "bad"}>
        {allowed ? words(reason) : `denied: ${words(reason)}`}
      </Badge>
      {count > 1 && <span className="muted"> ×{count}</span>}
      {alert && <Badge tone="warn">tripwire</Badge>}
    </span>
  );
}

function Request({ method, path, status, secret }: AuditEvent): ReactNode {
  return (
    <>
      <span className="mono clipped short" title={name(path)}>
        {name(`${method} ${path}`)}
      </span>{" "}
      <span className="muted">
        {status || ""} {secret && `with ${secret}`}
      </span>
    </>
  );
}

export function Decisions({ id }: { id?: string }): ReactNode {
  const { may } = useAccess();
  const { get } = useAddress();
  const [isLive, setLive] = useState(true);
  const matches = ({ allowed, host }: AuditEvent): boolean =>
    get("decision") !== (allowed ? "denied" : "allowed") && host.includes(get("host") ?? "");
  return (
    <>
      <div className="filters">
        <Filter label="Decision" name="decision" options={["allowed", "denied"]} />
        <Filter label="Host" name="host" />
        <Checkbox label="Live" checked={isLive} onChoice={setLive} />
      </div>
      <Loaded query={useDecisions(id, isLive)}>
        {({ events }) => (
          <>
            <Table
              label="Decisions"
              rows={events.filter(matches).slice(0, mostShown)}
              keyOf={({ number }) => String(number)}
              empty={
                events.length > 0
                  ? "None of the latest matches."
                  : "Nothing has tried to reach a network."
              }
              columns={{
                When: (event) => <Time at={event.time} />,
                From: !id && ((event) => <SourceLink id={event.sandbox} />),
                Decision,
                Destination: ({ host, port }) => (
                  <span className="mono">{name(`${host}:${String(port)}`)}</span>
                ),
                Request,
                "Sent, received#": ({ allowed, bytesSent, bytesReceived }) =>
                  allowed && [bytesSent, bytesReceived].map(Number).map(bytes).join(", "),
                Actions: may("runner") && ((event) => event.allow && <Allow event={event} />),
              }}
            />
            {events.length > mostShown && (
              <p className="muted">
                These are the latest. <code>bulkhead audit</code> has all of them.
              </p>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
