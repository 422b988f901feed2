// Adds the rule that a denial lacked.
import type { AuditEvent, EgressRule, Input, Sandbox } from "bulkhead";
import type { ReactNode } from "react";
import { useLocation } from "wouter";

import { route, useAccess } from "../../api";
import { name } from "../../format";
import { Action } from "../../ui/action";
import { kindOf } from "./source";

function ruleFor({ host, port, allow }: AuditEvent): Input<EgressRule> {
  const protocol = allow.startsWith("tcp://") ? "TCP" : "HTTP";
  return { host, ports: [port], protocol, websocket: /^wss?:\/\//.test(allow) };
}

export function Allow({ event }: { event: AuditEvent }): ReactNode {
  const { api } = useAccess();
  const [, navigate] = useLocation();
  const id = event.sandbox;
  const widen = async (): Promise<void> => {
    const kind = await kindOf(api, id);
    if (kind === "sandboxes") {
      const path = route`/v1/sandboxes/${id}`;
      const allow = [
        ...((await api.request<Sandbox>("GET", path)).egress?.allow ?? []),
        ruleFor(event),
      ];
      await api.request("PATCH", path, { body: { egress: { allow }, egressFields: ["allow"] } });
      navigate(route`/sandboxes/${id}/network`);
    } else if (kind === "jobs") {
      const spec = await api.spec(id);
      const egress = { ...spec.egress, allow: [...(spec.egress?.allow ?? []), ruleFor(event)] };
      const job = await api.submit({ ...spec, id: "", idempotencyKey: "", egress });
      navigate(route`/jobs/${job.id}`);
    } else {
      throw new Error(
        kind ? "a build takes its rules as it starts, from --allow" : "it has been deleted",
      );
    }
  };
  return (
    <Action label="Allow" title="Allow this host?" run={widen}>
      <p>
        <code>{id}</code> may then send anything to <code>{name(event.allow)}</code>.
      </p>
      <p className="muted">A sandbox gets the rule at once. A job is run again with it.</p>
    </Action>
  );
}
