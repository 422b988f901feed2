import type { JobSpec } from "bulkhead";
import type { ReactNode } from "react";

import { Section } from "../../ui/page";
import { Text } from "../../ui/text";

const shownElsewhere = ["id", "code", "stdin", "stdinBase64", "files", "cases"];

function isSet(value: unknown): boolean {
  if (typeof value === "object") return Object.keys(value ?? {}).length > 0;
  return Boolean(value) && !(typeof value === "string" && value.endsWith("_UNSPECIFIED"));
}

export function Code({ spec }: { spec: JobSpec }): ReactNode {
  const settings = Object.entries(spec).filter(
    ([field, value]) => isSet(value) && !shownElsewhere.includes(field),
  );
  return (
    <>
      {spec.code && <Text label="Code" text={spec.code} />}
      {spec.stdin && (
        <Section title="Standard input">
          <Text label="Standard input" text={spec.stdin} />
        </Section>
      )}
      <Section title="Settings">
        <Text label="Settings" text={JSON.stringify(Object.fromEntries(settings), null, 2)} />
      </Section>
    </>
  );
}
