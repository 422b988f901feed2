import type { Quota, TenantInfo, TenantList } from "bulkhead";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { route, useAccess, useGet } from "../api";
import { count } from "../format";
import { Action, type Answers } from "../ui/action";
import { Field } from "../ui/fields";
import { Page } from "../ui/page";
import { Loaded } from "../ui/states";
import { LongTable } from "../ui/table";
import { State } from "../ui/values";

const limits = Object.entries({
  maxVms: "VMs",
  maxVcpus: "vCPUs",
  maxMemoryMib: "Memory, MiB",
  maxDiskMib: "Disk, MiB",
  maxStoredMib: "Stored, MiB",
  maxQueued: "Queued",
} satisfies Record<keyof Quota, string>) as [keyof Quota, string][];

export function Tenants(): ReactNode {
  const { installation } = useAccess();
  const create = ({ text }: Answers): Promise<unknown> =>
    installation.request("POST", "/v1/tenants", { body: { name: text("name").trim() } });
  const limitColumns = limits.map(([field, title]) => {
    const cell = (tenant: TenantInfo): string =>
      tenant.limits?.[field] ? count(tenant.limits[field]) : "any";
    return [`${title}#`, cell] as const;
  });
  return (
    <Page
      title="Tenants"
      actions={
        <Action label="Create tenant" kind="primary" title="New tenant" run={create}>
          <Field label="Name" name="name" required />
        </Action>
      }
    >
      <Loaded query={useGet<TenantList>("/v1/tenants", { from: installation })}>
        {({ tenants }) => (
          <LongTable<TenantInfo>
            label="Tenants"
            rows={tenants}
            keyOf={({ name }) => name}
            empty="There is no tenant."
            columns={{
              Name: ({ name }) => <Link href={route`~/console/${name}`}>{name}</Link>,
              State: ({ state }) => <State of={state} />,
              ...Object.fromEntries(limitColumns),
              Actions: (tenant) => tenant.state !== "DELETING" && <TenantActions {...tenant} />,
            }}
          />
        )}
      </Loaded>
    </Page>
  );
}

function TenantActions({ name, state, quota }: TenantInfo): ReactNode {
  const { installation, key } = useAccess();
  const path = route`/v1/tenants/${name}`;
  const update = (body: object): Promise<unknown> => installation.request("PATCH", path, { body });
  const setQuota = ({ text }: Answers): Promise<unknown> => {
    const given = limits.flatMap(([field]) =>
      text(field) ? [[field, Number(text(field))] as const] : [],
    );
    return update({ quota: Object.fromEntries(given), clearQuota: true });
  };
  const remove = async ({ text }: Answers): Promise<void> => {
    if (text("name").trim() !== name) throw new Error("that is not its name");
    await installation.request("DELETE", path);
  };
  return (
    <>
      <Action label="Set quota" title={`Quota of ${name}`} run={setQuota}>
        <div className="fields">
          {limits.map(([field, title]) => (
            <Field
              key={field}
              label={title}
              name={field}
              type="number"
              min={0}
              defaultValue={quota?.[field]}
            />
          ))}
        </div>
        <p className="muted">What is empty is as the config says, and 0 is no limit.</p>
      </Action>
      {name !== "default" && name !== key.tenant && (
        <>
          {state === "SUSPENDED" ? (
            <Action key="resume" label="Resume" run={() => update({ suspended: false })} />
          ) : (
            <Action
              key="suspend"
              label="Suspend"
              title={`Suspend ${name}?`}
              run={() => update({ suspended: true })}
            >
              <p>Its keys are refused, its queue is held and its sandboxes are paused.</p>
            </Action>
          )}
          <Action label="Delete" kind="danger" title={`Delete ${name}?`} run={remove}>
            <p>All that it runs is ended, and all that it has stored is destroyed for good.</p>
            <Field label="Its name, to confirm" name="name" required />
          </Action>
        </>
      )}
    </>
  );
}
