// How screens read and change things: through the client, with a cache that polls.
import { QueryClient, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { type ApiKey, Bulkhead, BulkheadError } from "bulkhead";
import { createContext, use } from "react";

export const roles = ["viewer", "runner", "owner", "admin"] as const;
export type Role = (typeof roles)[number];
export type Query = Record<string, string | number | boolean | undefined>;

export interface Access {
  key: ApiKey;
  tenant: string;
  /** It tries once, so that a screen can say what went wrong. */
  api: Bulkhead;
  /** It outlasts a restart of the server, for streams. */
  patient: Bulkhead;
  /** As no tenant in particular, so that an admin sees all of them. */
  installation: Bulkhead;
  may: (least: Role) => boolean;
}

export function clientOf(session: string, tenant?: string, patienceMs = 0): Bulkhead {
  const headers = { "Bulkhead-Session": session, ...(tenant && { "Bulkhead-Tenant": tenant }) };
  return new Bulkhead({ url: location.origin, key: null, headers, patienceMs });
}

export function accessOf(session: string, key: ApiKey, tenant: string): Access {
  return {
    key,
    tenant,
    api: clientOf(session, tenant),
    patient: clientOf(session, tenant, Infinity),
    installation: clientOf(session),
    may: (least) => roles.indexOf(key.role as Role) >= roles.indexOf(least),
  };
}

export const AccessContext = createContext<Access | undefined>(undefined);

export function useAccess(): Access {
  const access = use(AccessContext);
  if (!access) throw new Error("nobody has signed in");
  return access;
}

// The server may be on loopback, so it does not matter whether the browser is online.
export const queries = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: "always", gcTime: 60_000 },
    mutations: { networkMode: "always", gcTime: 0 },
  },
});

export function codeOf(error: unknown): string {
  return error instanceof BulkheadError ? error.code : "";
}

/** Whether what was read before it may still be shown. */
export function mayPass(error: unknown): boolean {
  return ["UNAVAILABLE", "TIMED_OUT", "RESOURCE_EXHAUSTED"].includes(codeOf(error));
}

/** A path, in which each value stays one segment. A guest may have chosen it. */
export function route(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  const segment = (value: string): string =>
    /^\.*$/.test(value) ? "_" : encodeURIComponent(value);
  return String.raw({ raw: parts }, ...values.map(String).map(segment));
}

interface Reading<Reply> {
  query?: Query;
  /** Whether it can no longer change. */
  isFinal?: (reply: Reply) => boolean;
  everyMs?: number;
  from?: Bulkhead;
}

/** Reads a route now, and again for as long as it is on show. */
export function useGet<Reply>(path: string, how: Reading<Reply> = {}): UseQueryResult<Reply> {
  const { api, key, tenant } = useAccess();
  const { query, isFinal, everyMs = 2000, from = api } = how;
  const isOver = (data?: Reply): boolean => data !== undefined && isFinal?.(data) === true;
  return useQuery<Reply>({
    queryKey: [key.id, from === api && tenant, path, query],
    queryFn: ({ signal }) => from.request<Reply>("GET", path, { query, signal }),
    staleTime: ({ state }) => (isOver(state.data) ? "static" : 0),
    refetchInterval: ({ state }) => !isOver(state.data) && everyMs,
  });
}

export const always = (): boolean => true;
