// The gateway knows only an id, which may be a sandbox's, a build's or a job's.
import { useQuery } from "@tanstack/react-query";
import type { Bulkhead } from "bulkhead";
import type { ReactNode } from "react";
import { Link, Redirect } from "wouter";

import { codeOf, route, useAccess } from "../../api";
import { Page } from "../../ui/page";
import { Empty, Loaded } from "../../ui/states";

export type Kind = "sandboxes" | "builds" | "jobs";

/** Null if it has gone. */
export async function kindOf(api: Bulkhead, id: string): Promise<Kind | null> {
  for (const kind of ["sandboxes", "jobs", "builds"] as const) {
    try {
      await api.request("GET", route`/v1/${kind}/${id}`, { query: { output: false } });
      return kind;
    } catch (error) {
      if (codeOf(error) !== "NOT_FOUND") throw error;
    }
  }
  return null;
}

export function SourceLink({ id }: { id: string }): ReactNode {
  return (
    <Link className="mono" href={route`/network/${id}`}>
      {id}
    </Link>
  );
}

export function SourceScreen({ id, otherwise }: { id: string; otherwise: ReactNode }): ReactNode {
  const { api, tenant } = useAccess();
  const query = useQuery({
    queryKey: [tenant, "kind", id],
    queryFn: () => kindOf(api, id),
    gcTime: 0,
  });
  return (
    <Page title={id} within={["Network", "/network"]}>
      <Loaded query={query}>
        {(kind) =>
          kind ? (
            <Redirect to={route`/${kind}/${id}` + (kind === "builds" ? "" : "/network")} replace />
          ) : (
            <>
              <Empty>It has been deleted, but its decisions are kept.</Empty>
              {otherwise}
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
