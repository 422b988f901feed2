// Finds the server and the key, as the command line does.
import { type Access, BulkheadError } from "./connection.js";

export interface Credentials {
  url?: string;
  /** Null for none, where `headers` take its place. */
  key?: string | null;
  /** Sent with every request, such as an admin's Bulkhead-Tenant. */
  headers?: Record<string, string>;
}

export async function findAccess(given: Credentials): Promise<Access> {
  const variables = typeof process === "undefined" ? {} : process.env;
  let url = given.url || variables.BULKHEAD_URL;
  let key = given.key || variables.BULKHEAD_API_KEY;
  if (!url) {
    const local = await localStack();
    url = local.BULKHEAD_URL;
    key ||= local.BULKHEAD_API_KEY;
  }
  if (!url || !/^https?:\/\//.test(url)) {
    throw new BulkheadError("INVALID_ARGUMENT", "the URL must begin with http:// or https://");
  }
  const headers = { ...given.headers };
  if (given.key !== null) {
    if (!key) throw new BulkheadError("UNAUTHENTICATED", "give a key, or set BULKHEAD_API_KEY");
    headers.Authorization = `Bearer ${key.trim()}`;
  }
  return { url: url.trim().replace(/\/+$/, ""), headers };
}

async function localStack(): Promise<Record<string, string | undefined>> {
  const { readFile, stat } = await import("node:fs/promises");
  const { homedir } = await import("node:os");
  const { XDG_DATA_HOME: dataHome, BULKHEAD_STORAGE__DATA_DIR: chosen } = process.env;
  const folder =
    chosen || `${dataHome?.startsWith("/") ? dataHome : `${homedir()}/.local/share`}/bulkhead`;
  const found = await Promise.all([
    stat(`${folder}/lock`, { bigint: true }),
    readFile("/proc/locks", "utf8"),
    readFile(`${folder}/env`, "utf8"),
  ]).catch(() => undefined);
  // Once the stack has stopped, another program may have its port, and must not get its key.
  if (!found || !new RegExp(`FLOCK .* WRITE .*:${String(found[0].ino)} `).test(found[1])) {
    throw new BulkheadError(
      "UNAVAILABLE",
      "no stack is running; start one with `bulkhead up`, or set BULKHEAD_URL and BULKHEAD_API_KEY",
    );
  }
  const lines = found[2].matchAll(/^export (\w+)='?(.*?)'?$/gm);
  return Object.fromEntries(Array.from(lines, ([, name = "", value]) => [name, value]));
}
