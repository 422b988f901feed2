import { useQuery } from "@tanstack/react-query";
import type { Preview } from "bulkhead";
import type { ReactNode } from "react";

import { always, codeOf, route, useAccess, useGet } from "../../api";
import { readAtMost } from "../../download";
import { Loaded } from "../../ui/states";
import { LongTable } from "../../ui/table";

/** Of the lines of /proc/net/tcp, those whose state is 0A. */
function listeningIn(table: string): number[] {
  const found = table.matchAll(/^\s*\d+: \w+:([0-9A-F]{4}) \w+:\w+ 0A /gm);
  return Array.from(found, ([, port = ""]) => parseInt(port, 16));
}

export function Ports({ id }: { id: string }): ReactNode {
  const { api, may, tenant } = useAccess();
  const read = async (path: string): Promise<string> => {
    try {
      const reply = await api.download(route`/v1/sandboxes/${id}/files`, {
        query: { path, wake: false },
      });
      return await (await readAtMost(reply, 2 ** 20)).text();
    } catch (error) {
      if (codeOf(error) === "NOT_FOUND") return ""; // A guest may have no IPv6.
      throw error;
    }
  };
  const ports = useQuery({
    queryKey: [tenant, "ports", id],
    queryFn: async () => {
      const tables = await Promise.all(["/proc/net/tcp", "/proc/net/tcp6"].map(read));
      return [...new Set(tables.flatMap(listeningIn))].sort((a, b) => a - b);
    },
    refetchInterval: 3000,
  });
  return (
    <Loaded query={ports}>
      {(numbers) => (
        <LongTable
          label="Ports"
          rows={numbers}
          keyOf={String}
          empty="Nothing in it is listening."
          columns={{
            Port: String,
            "In a browser": may("runner") && ((port) => <PreviewLink {...{ id, port }} />),
            "On your machine": (port) => (
              <code>
                bulkhead sandbox forward {id} {port}
              </code>
            ),
          }}
        />
      )}
    </Loaded>
  );
}

function PreviewLink({ id, port }: { id: string; port: number }): ReactNode {
  const { data } = useGet<Preview>(route`/v1/sandboxes/${id}/previews/${port}`, {
    isFinal: always,
  });
  return (
    data && (
      <a href={data.url} target="_blank" rel="noopener noreferrer">
        {new URL(data.url).host}
      </a>
    )
  );
}
