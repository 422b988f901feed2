// From a link or a session to the screens of one tenant.
import { useMutation, useQuery } from "@tanstack/react-query";
import type { ApiKey } from "bulkhead";
import { type ReactNode, useEffect, useMemo } from "react";
import { Redirect, Route, Router, Switch } from "wouter";

import { AccessContext, accessOf, clientOf, codeOf } from "./api";
import { SignIn } from "./screens/sign_in";
import { signIn, ticketIn, useSession } from "./session";
import { Shell } from "./shell";
import { Failure, Loading } from "./ui/states";

export function App(): ReactNode {
  const session = useSession();
  const { mutate: redeem, isPending, error } = useMutation({ mutationFn: signIn });
  useEffect(() => {
    const takeTicket = (): void => {
      const ticket = ticketIn(location.href);
      if (!ticket) return;
      history.replaceState(null, "", location.pathname + location.search);
      redeem(ticket);
    };
    takeTicket();
    addEventListener("hashchange", takeTicket);
    return () => {
      removeEventListener("hashchange", takeTicket);
    };
  }, [redeem]);

  if (isPending || ticketIn(location.href)) return <Loading />;
  return session ? <SignedIn key={session} session={session} /> : <SignIn reason={error} />;
}

function SignedIn({ session }: { session: string }): ReactNode {
  // It is also how the console learns that the server is away, or that the key has been revoked.
  const self = useQuery({
    queryKey: [session],
    queryFn: () =>
      clientOf(session).request<ApiKey>("GET", "/v1/keys/self", {
        signal: AbortSignal.timeout(10_000),
      }),
    refetchInterval: 2000,
    refetchIntervalInBackground: true,
  });
  if (codeOf(self.error) === "UNAUTHENTICATED") return <SignIn reason={self.error} />;
  if (!self.data) return self.error ? <Failure error={self.error} /> : <Loading />;
  const { data: apiKey, isError } = self;
  return (
    <Router base="/console">
      <Switch>
        <Route path="/:tenant" nest>
          {({ tenant }) => (
            <AsTenant key={tenant} {...{ session, apiKey, tenant }}>
              <Shell isDisconnected={isError} />
            </AsTenant>
          )}
        </Route>
        <Redirect to={`/${apiKey.tenant}`} replace />
      </Switch>
    </Router>
  );
}

function AsTenant(props: {
  session: string;
  apiKey: ApiKey;
  tenant: string;
  children: ReactNode;
}): ReactNode {
  const { session, apiKey, tenant } = props;
  const access = useMemo(() => accessOf(session, apiKey, tenant), [session, apiKey, tenant]);
  return <AccessContext value={access}>{props.children}</AccessContext>;
}
