import type { SecretInfo, SecretList } from "bulkhead";
import type { ReactNode } from "react";

import { route, useAccess, useGet } from "../api";
import { splitList } from "../format";
import { Action, type Answers } from "../ui/action";
import { Field } from "../ui/fields";
import { Page } from "../ui/page";
import { Loaded } from "../ui/states";
import { LongTable } from "../ui/table";
import { Time } from "../ui/values";

function purposeOf({ header, basicUser, signsWebhooks }: SecretInfo): ReactNode {
  if (header) return <span className="mono">{header}</span>;
  return basicUser
    ? `Password of ${basicUser}`
    : signsWebhooks
      ? "Signs webhooks"
      : "Where a rule names it";
}

export function Secrets(): ReactNode {
  const { api, may } = useAccess();
  const set = ({ text }: Answers): Promise<unknown> =>
    api.request("PUT", route`/v1/secrets/${text("name").trim()}`, {
      body: {
        value: text("value").trim(),
        hosts: splitList(text("hosts")),
        header: text("header"),
      },
    });
  return (
    <Page
      title="Secrets"
      actions={
        <Action label="Set secret" kind="primary" title="Set a secret" run={set}>
          <Field label="Name" name="name" required />
          <Field label="Value" name="value" type="password" autoComplete="new-password" required />
          <Field label="Hosts" name="hosts" placeholder="api.example.com" required />
          <Field label="Header" name="header" defaultValue="Authorization: Bearer {}" required />
          <p className="muted">It replaces a secret of that name. Nobody can read it back.</p>
        </Action>
      }
    >
      <Loaded query={useGet<SecretList>("/v1/secrets", { everyMs: 5000 })}>
        {({ secrets }) => (
          <LongTable
            label="Secrets"
            rows={secrets}
            keyOf={({ name }) => name}
            empty="No secrets yet. The gateway adds a secret to requests, so that the guest never has it."
            columns={{
              Name: ({ name }) => name,
              Hosts: ({ hosts }) => <span className="mono">{hosts.join(", ")}</span>,
              "Sent as": purposeOf,
              Changed: ({ updatedAt }) => <Time at={updatedAt} />,
              Actions:
                may("runner") &&
                (({ name }) => (
                  <Action
                    label="Delete"
                    kind="danger"
                    title="Delete this secret?"
                    run={() => api.request("DELETE", route`/v1/secrets/${name}`)}
                  >
                    <p>
                      Requests that need <code>{name}</code> are refused from now on.
                    </p>
                  </Action>
                )),
            }}
          />
        )}
      </Loaded>
    </Page>
  );
}
