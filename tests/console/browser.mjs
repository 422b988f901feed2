// A Chromium, and the stack that BULKHEAD_URL names.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

export const require = createRequire(import.meta.url); // Only that looks at NODE_PATH.
export const { BULKHEAD_URL: url, BULKHEAD_API_KEY: adminKey } = process.env;

export function launch() {
  return require("playwright-core").chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    // Its stand-in for a GPU crashes on an emulated processor.
    args: ["--disable-gpu", "--disable-software-rasterizer"],
  });
}

export async function rest(method, path, body, key = adminKey) {
  const reply = await fetch(url + path, {
    method,
    headers: { Authorization: `Bearer ${key}` },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`${method} ${path}: ${text}`);
  return JSON.parse(text);
}

export async function signInLink(key = adminKey) {
  return url + (await rest("POST", "/v1/sign-in-links", "", key)).path;
}
