import type { Sandbox, SandboxList } from "bulkhead";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";

import { useAddress } from "../../address";
import { route, useAccess, useGet } from "../../api";
import { size, splitList } from "../../format";
import { Action, type Answers } from "../../ui/action";
import { Field, Filter, pairQuery } from "../../ui/fields";
import { Page } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { Pages, Table } from "../../ui/table";
import { Pairs, State, Time } from "../../ui/values";

export function SandboxState({ frozen, state }: Sandbox): ReactNode {
  return <State of={frozen ? "FROZEN" : state} />;
}

export function Sandboxes(): ReactNode {
  const { get } = useAddress();
  const filters = {
    state: get("state"),
    ...pairQuery(get("metadata"), (name) => `metadata.${name}`),
  };
  const query = { ...filters, newestFirst: true, limit: 50, pageToken: get("page") };
  return (
    <Page title="Sandboxes" actions={<Create />}>
      <div className="filters">
        <Filter label="State" name="state" options={["RUNNING", "PAUSED"]} />
        <Filter label="Metadata" name="metadata" input={{ placeholder: "name=value" }} />
      </div>
      <Loaded query={useGet<SandboxList>("/v1/sandboxes", { query })}>
        {({ sandboxes, nextPageToken }) => (
          <>
            <Table
              label="Sandboxes"
              rows={sandboxes}
              keyOf={(sandbox) => sandbox.id}
              empty={
                Object.values(filters).some(Boolean)
                  ? "No sandbox matches."
                  : "No sandboxes yet. A sandbox is a VM that lasts, and can pause, fork and roll back."
              }
              columns={{
                Sandbox: ({ id }) => (
                  <Link className="mono" href={route`/sandboxes/${id}`}>
                    {id}
                  </Link>
                ),
                State: SandboxState,
                Template: (sandbox) => sandbox.template,
                Size: size,
                Metadata: (sandbox) => <Pairs of={sandbox.metadata} />,
                "Created#": (sandbox) => <Time at={sandbox.createdAt} />,
              }}
            />
            <Pages next={nextPageToken} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Create(): ReactNode {
  const { api } = useAccess();
  const [, navigate] = useLocation();
  const create = async ({ text }: Answers): Promise<void> => {
    const allow = splitList(text("hosts")).map((host) => ({ host }));
    const { id } = await api.createSandbox({
      template: text("template").trim(),
      egress: allow.length > 0 ? { allow } : undefined,
    });
    navigate(route`/sandboxes/${id}`);
  };
  return (
    <Action label="Create sandbox" kind="primary" title="New sandbox" run={create}>
      <Field label="Template" name="template" placeholder="base" />
      <Field label="Allowed hosts" name="hosts" placeholder="None" />
    </Action>
  );
}
