// Signing in and out. The page keeps half of a session's secret, which is of no use without the
// other half, in a cookie that it cannot read; api/console/session.h gives the reason.
import { Bulkhead, type ErrorReply, type SignInLink } from "bulkhead";
import { useSyncExternalStore } from "react";

function current(): string | null {
  return localStorage.getItem("session");
}

function keep(half: string | null): void {
  if (half) localStorage.setItem("session", half);
  else localStorage.removeItem("session");
  dispatchEvent(new Event("storage")); // The browser tells only the other tabs.
}

function subscribe(notify: () => void): () => void {
  addEventListener("storage", notify);
  return () => {
    removeEventListener("storage", notify);
  };
}

export function useSession(): string | null {
  return useSyncExternalStore(subscribe, current);
}

async function ask(method: string, half: string, body?: string): Promise<string> {
  const headers = { "Bulkhead-Session": half };
  const reply = await fetch("/console/session", { method, headers, body });
  if (!reply.ok) throw new Error(((await reply.json()) as ErrorReply).error?.message);
  return reply.text();
}

export function ticketIn(link: string): string | undefined {
  return /#ticket=(\w+)$/.exec(link)?.[1];
}

export async function signIn(ticket: string): Promise<void> {
  const earlier = current();
  keep(await ask("POST", "new", ticket));
  if (earlier) await ask("DELETE", earlier);
}

/** The key is sent once, and is not kept. */
export async function signInWithKey(key: string): Promise<void> {
  const api = new Bulkhead({ url: location.origin, key, patienceMs: 0 });
  const { path } = await api.request<SignInLink>("POST", "/v1/sign-in-links");
  await signIn(ticketIn(path) ?? "");
}

export async function signOut(): Promise<void> {
  await ask("DELETE", current() ?? "");
  keep(null);
}
