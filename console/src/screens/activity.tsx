import type { ActivityLog } from "bulkhead";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { useAddress } from "../address";
import { route, useAccess, useGet } from "../api";
import { name } from "../format";
import { Filter } from "../ui/fields";
import { Page } from "../ui/page";
import { Loaded } from "../ui/states";
import { Pages, Table } from "../ui/table";
import { State, Time } from "../ui/values";

export function Activity(): ReactNode {
  const { tenant } = useAccess();
  const { get } = useAddress();
  const query = { keyId: get("key"), pageToken: get("page") };
  return (
    <Page title="Activity">
      <div className="filters">
        <Filter label="Key" name="key" input={{ placeholder: "Its id" }} />
      </div>
      <Loaded query={useGet<ActivityLog>("/v1/activity", { query })}>
        {({ events, nextPageToken }) => (
          <>
            <Table
              label="Activity"
              rows={events}
              empty="Nothing has been changed."
              columns={{
                When: ({ time }) => <Time at={time} />,
                Who: ({ keyId, keyName, keyTenant }) => (
                  <>
                    <Link href={route`/activity?key=${keyId}`}>{name(keyName) || keyId}</Link>
                    {keyTenant !== tenant && <span className="muted"> of {keyTenant}</span>}
                  </>
                ),
                What: (event) => (
                  <>
                    <span className="mono">
                      {event.action.startsWith("tool ") ? event.action : event.action.split(" ")[0]}{" "}
                      {name(event.target)}
                    </span>
                    {event.tenant !== tenant && <span className="muted"> as {event.tenant}</span>}{" "}
                    {event.error && <State of={event.error} />}
                  </>
                ),
                Made: ({ made }) => <span className="mono clipped">{name(made.join(", "))}</span>,
              }}
            />
            <Pages next={nextPageToken} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
