import type { ApiKey, ApiKeyList } from "bulkhead";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";

import { roles, route, useAccess, useGet } from "../api";
import * as format from "../format";
import { Action, type Answers, Dialog } from "../ui/action";
import { Field, Select } from "../ui/fields";
import { Page } from "../ui/page";
import { Loaded } from "../ui/states";
import { LongTable } from "../ui/table";
import { Badge, Time } from "../ui/values";

export function Keys(): ReactNode {
  const { api, key: own, may } = useAccess();
  const revoke = ({ id, name }: ApiKey): ReactNode => (
    <Action
      label="Revoke"
      kind="danger"
      title="Revoke this key?"
      run={() => api.request("DELETE", route`/v1/keys/${id}`)}
    >
      <p>
        <code>{format.name(name) || id}</code> stops working at once, with its tokens and sign-ins.
        {id === own.id && " You are signed in with it."}
      </p>
    </Action>
  );
  return (
    <Page title="Keys" actions={<Create />}>
      <Loaded query={useGet<ApiKeyList>("/v1/keys", { everyMs: 5000 })}>
        {({ keys }) => (
          <LongTable
            label="Keys"
            rows={keys}
            keyOf={({ id }) => id}
            empty="This tenant has no keys."
            columns={{
              Name: ({ id, name }) => (
                <>
                  {format.name(name)} {id === own.id && <Badge tone="busy">yours</Badge>}
                </>
              ),
              Key: ({ id }) => (
                <Link className="mono" href={route`/activity?key=${id}`}>
                  {id}
                </Link>
              ),
              Role: ({ role }) => role,
              Created: ({ createdAt }) => <Time at={createdAt} />,
              "Last used": ({ lastUsedAt }) => (lastUsedAt ? <Time at={lastUsedAt} /> : "never"),
              Expires: ({ expiresAt }) => (expiresAt ? <Time at={expiresAt} /> : "never"),
              Actions: (key) => (may("admin") || !key.admin) && revoke(key),
            }}
          />
        )}
      </Loaded>
    </Page>
  );
}

function Create(): ReactNode {
  const { api, may } = useAccess();
  const [made, setMade] = useState<string>();
  const create = async ({ text }: Answers): Promise<void> => {
    const days = Number(text("days"));
    const expiresAt = days > 0 ? new Date(Date.now() + days * 86_400_000).toISOString() : undefined;
    const body = { name: text("name"), role: text("role"), expiresAt };
    setMade((await api.request<ApiKey>("POST", "/v1/keys", { body })).key);
  };
  const forget = (): void => {
    setMade(undefined);
  };
  return (
    <>
      <Action label="Create key" kind="primary" title="New key" run={create}>
        <Field label="Name" name="name" placeholder="What it is for" />
        <Select label="Role" name="role" options={roles.filter(may)} defaultValue="runner" />
        <Field
          label="Days until it expires"
          name="days"
          type="number"
          min={1}
          max={36_500}
          placeholder="Never"
        />
      </Action>
      {made && (
        <Dialog title="Copy the key now" close={forget}>
          <form>
            <Field
              label="The key, which is shown only this once"
              value={made}
              readOnly
              onFocus={({ target }) => {
                target.select();
              }}
            />
            <div className="actions">
              <button type="button" className="primary" onClick={forget}>
                Done
              </button>
            </div>
          </form>
        </Dialog>
      )}
    </>
  );
}
