import type { EgressRule, Sandbox } from "bulkhead";
import type { ReactNode } from "react";

import { route, useAccess } from "../../api";
import { words } from "../../format";
import { Action } from "../../ui/action";
import { Section } from "../../ui/page";
import { Table } from "../../ui/table";
import { Badge } from "../../ui/values";

export function Policy({ sandbox: { id, egress } }: { sandbox: Sandbox }): ReactNode {
  const { api, may } = useAccess();
  const { allow = [], deny = [] } = egress ?? {};
  const grants = [
    egress?.publicInternet && "the public internet",
    egress?.policy && `the policy ${egress.policy}`,
  ].filter(Boolean);
  const remove = (rule: EgressRule): Promise<unknown> =>
    api.request("PATCH", route`/v1/sandboxes/${id}`, {
      body: { egress: { allow: allow.filter((each) => each !== rule) }, egressFields: ["allow"] },
    });
  return (
    <Section title="Policy" note={grants.length > 0 && `It may reach ${grants.join(" and ")}`}>
      <Table
        label="Rules"
        rows={[...deny, ...allow]}
        keyOf={(rule) => JSON.stringify([deny.includes(rule), rule])}
        empty={grants.length > 0 ? "It has no rules of its own." : "It may reach nothing."}
        columns={{
          Rule: (rule) =>
            deny.includes(rule) ? <Badge tone="bad">deny</Badge> : <Badge tone="good">allow</Badge>,
          Host: (rule) => <span className="mono">{rule.host || rule.cidr}</span>,
          Ports: (rule) =>
            rule.ports.join(", ") || (rule.allPorts || deny.includes(rule) ? "all" : "80, 443"),
          Protocol: ({ protocol }) => protocol !== "PROTOCOL_UNSPECIFIED" && words(protocol),
          Requests: (rule) => [...rule.methods, ...rule.pathPrefixes].join(" "),
          Secret: (rule) => rule.secret,
          Actions:
            may("runner") &&
            ((rule) =>
              allow.includes(rule) && (
                <Action
                  label="Remove"
                  kind="danger"
                  title="Remove this rule?"
                  run={() => remove(rule)}
                >
                  <p>
                    Connections to <code>{rule.host || rule.cidr}</code> that need it are closed.
                  </p>
                </Action>
              )),
        }}
      />
    </Section>
  );
}
