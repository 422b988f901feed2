// What a view shows in place of its data.
import type { UseQueryResult } from "@tanstack/react-query";
import { Component, type ReactNode } from "react";

import { mayPass } from "../api";
import { printed, sentence } from "../format";

export function Loading(): ReactNode {
  return (
    <p className="state loading" role="status">
      Loading…
    </p>
  );
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <div className="state">{children}</div>;
}

export function Failure({ error, retry }: { error: Error; retry?: () => unknown }): ReactNode {
  return (
    <p className="notice bad" role="alert">
      {sentence(printed(error.message))} {retry && <button onClick={retry}>Try again</button>}
    </p>
  );
}

export function Loaded<Data>(props: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}): ReactNode {
  const { data, error, refetch } = props.query;
  if (data !== undefined && (!error || mayPass(error))) return props.children(data);
  return error ? <Failure error={error} retry={() => refetch()} /> : <Loading />;
}

/** Keeps a screen that cannot be drawn from taking the rest of the page with it. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    return this.state.error ? <Failure error={this.state.error} /> : this.props.children;
  }
}
