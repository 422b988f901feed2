import type { Alert, AlertList } from "bulkhead";
import type { ReactNode } from "react";

import { useAddress } from "../../address";
import { useGet } from "../../api";
import { printed } from "../../format";
import { Page, Section } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { Pages, Table } from "../../ui/table";
import { Badge, Time } from "../../ui/values";
import { Decisions } from "./decisions";
import { SourceLink } from "./source";

const effects: Record<Alert["action"], string> = {
  ALERT: "alert only",
  CUT_NETWORK: "network cut",
  FREEZE: "frozen",
  TERMINATE: "terminated",
};

export function Network(): ReactNode {
  const query = { limit: 5, pageToken: useAddress().get("page") };
  return (
    <Page title="Network">
      <Section title="Tripwires">
        <Loaded query={useGet<AlertList>("/v1/alerts", { query })}>
          {({ alerts, nextPageToken }) => (
            <>
              <Table
                label="Tripwires"
                rows={alerts}
                empty="No tripwire has gone off."
                columns={{
                  When: (alert) => <Time at={alert.time} />,
                  From: (alert) => <SourceLink id={alert.sandbox} />,
                  Effect: ({ action }) => (
                    <Badge tone={action === "ALERT" ? "warn" : "bad"}>{effects[action]}</Badge>
                  ),
                  Cause: (alert) => printed(alert.cause),
                }}
              />
              <Pages next={nextPageToken} />
            </>
          )}
        </Loaded>
      </Section>
      <Section title="Decisions" note="As they are made">
        <Decisions />
      </Section>
    </Page>
  );
}
