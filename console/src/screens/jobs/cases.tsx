import type { Case, CaseResult } from "bulkhead";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { useAddress } from "../../address";
import { duration, mib } from "../../format";
import { Section } from "../../ui/page";
import { LongTable } from "../../ui/table";
import { Text } from "../../ui/text";
import { State } from "../../ui/values";

export function Cases({ given, results }: { given: Case[]; results: CaseResult[] }): ReactNode {
  const address = useAddress();
  const firstFailure = results.findIndex(({ verdict }) => verdict !== "ACCEPTED");
  const chosen = (Number(address.get("case")) || Math.max(firstFailure, 0) + 1) - 1;
  const texts = {
    Input: given[chosen]?.stdin,
    Expected: given[chosen]?.expectedStdout,
    Printed: results[chosen]?.stdout,
    Errors: results[chosen]?.stderr || undefined,
  };
  return (
    <div className="columns">
      <div>
        <LongTable
          label="Cases"
          rows={results.map((result, index) => ({ ...result, number: index + 1 }))}
          empty="No case was run."
          columns={{
            Case: ({ number }) => (
              <Link
                href={address.with({ case: String(number) })}
                aria-current={number === chosen + 1}
              >
                Case {number}
              </Link>
            ),
            Verdict: ({ verdict }) => <State of={verdict} />,
            "Time#": ({ timeMs }) => duration(timeMs),
            "Memory#": ({ usage }) => usage && mib(usage.peakMemoryMib),
          }}
        />
      </div>
      <div key={chosen}>
        {Object.entries(texts).map(
          ([title, text]) =>
            text !== undefined && (
              <Section key={title} title={title} note={`Case ${String(chosen + 1)}`}>
                <Text label={title} text={text} />
              </Section>
            ),
        )}
      </div>
    </div>
  );
}
