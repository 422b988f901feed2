import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import {
  adminKey,
  eventually,
  newPage,
  newSandbox,
  rest,
  review,
  signedIn,
  signInLink,
  url,
} from "./harness.mjs";

const newKey = (role, more) =>
  rest("POST", "/v1/keys", { tenant: "default", role, name: role, ...more });
const sections = (page) => page.getByLabel("Sections").getByRole("link").allTextContents();

/** The two halves of a page's session, as headers. */
async function sessionOf(page) {
  const [{ name, value }] = await page.context().cookies();
  return {
    Cookie: `${name}=${value}`,
    "Bulkhead-Session": await page.evaluate(() => localStorage.session),
  };
}

async function statusWith(headers, path = "/v1/jobs", method = "GET") {
  return (await fetch(url + path, { method, headers })).status;
}

test("the link that up prints works once, and leaves no key or ticket behind", async (t) => {
  const [link] = /http\S+#ticket=\w+/.exec(process.env.UP_PRINTED);
  assert.equal((await fetch(link)).status, 200); // As a chat program's preview would.
  const page = await newPage(t);
  await page.goto(link);
  await page.sees("Warm pools");
  assert.equal(page.url(), `${url}/console/default`);
  const { cookies, origins } = await page.context().storageState({ indexedDB: true });
  assert.deepEqual(
    cookies.map(({ httpOnly, sameSite }) => [httpOnly, sameSite]),
    [[true, "Strict"]],
  );
  assert.ok(![link, JSON.stringify([cookies, origins])].join().includes(adminKey.slice(-12)));
  assert.equal(await page.evaluate(() => document.cookie + sessionStorage.length), "0");

  const late = await newPage(t);
  await late.goto(link);
  await late.sees("This link has been used");
  await review(late, "sign-in");
  await late.goto(execFileSync(process.env.BULKHEAD, ["console"], { encoding: "utf8" }).trim());
  await late.sees("Warm pools");
});

test("of many who race for one link, one gets in", async () => {
  const body = (await signInLink()).split("=")[1];
  const redeem = () =>
    fetch(`${url}/console/session`, {
      method: "POST",
      headers: { "Bulkhead-Session": "new" },
      body,
    });
  const replies = await Promise.all(Array.from({ length: 10 }, redeem));
  assert.deepEqual(replies.map(({ status }) => status).sort(), [200, ...Array(9).fill(401)]);
});

test("a session needs both halves and its own origin, makes no link, and ends with signing out", async (t) => {
  const page = await signedIn(t);
  const session = await sessionOf(page);
  assert.equal(await statusWith(session), 200);
  assert.equal(await statusWith({ Cookie: session.Cookie }), 401);
  assert.equal(await statusWith({ ...session, Cookie: "" }), 401);
  assert.equal(await statusWith({ ...session, "Sec-Fetch-Site": "same-site" }), 403);
  assert.equal(await statusWith(session, "/v1/sign-in-links", "POST"), 401);
  assert.equal(await statusWith({}, "/console/session", "POST"), 403);
  assert.equal(await statusWith({}, "/console/..%2f..%2fconsole/index.js"), 404);
  await page.button("Sign out").click();
  await page.button("Sign in").waitFor();
  assert.equal(await statusWith(session), 401);
  assert.deepEqual(await page.context().cookies(), []);
});

test("a key signs in at the page that was asked for, and its revocation ends that", async (t) => {
  const { id, key } = await newKey("runner");
  const page = await newPage(t);
  await page.visit("/volumes");
  for (const [typed, outcome] of [
    ["bh_0_0", "unknown or revoked"],
    [` ${key} `, "No volumes yet"],
  ]) {
    await page.getByLabel("API key").fill(typed);
    await page.keyboard.press("Enter");
    await page.sees(outcome);
  }
  assert.ok(!JSON.stringify(await page.context().storageState()).includes(key.slice(-12)));
  const session = await sessionOf(page);
  await rest("DELETE", `/v1/keys/${id}`);
  assert.equal(await statusWith(session), 401);
  await page.sees("This sign-in has ended");
});

test("each role sees only what it may do", async (t) => {
  const sandbox = await newSandbox(t);
  const everyones = "Overview Jobs Batches Sandboxes Network Templates Volumes Secrets Usage".split(
    " ",
  );
  const more = { viewer: [], runner: ["Playground"], owner: ["Playground", "Keys", "Activity"] };
  for (const [role, added] of Object.entries(more)) {
    const page = await signedIn(t, (await newKey(role)).key);
    assert.deepEqual((await sections(page)).sort(), [...everyones, ...added].sort());
    assert.equal(await page.getByLabel("Tenant", { exact: true }).count(), 0);
    for (const path of [
      `/sandboxes/${sandbox}/files`,
      "/sandboxes",
      "/templates",
      "/volumes",
      "/secrets",
    ]) {
      await page.visit(path);
      await page.locator("main .table, main .state:not(.loading)").first().waitFor();
      assert.equal(
        (await page.getByRole("main").getByRole("button").count()) === 0,
        role === "viewer",
        path,
      );
    }
    await page.visit("/tenants");
    await page.sees("none for your key’s role");
    await page.visit("/jobs", "acme");
    await page.sees("takes an admin key");
  }
});

test("an admin switches tenants, and stays in the section", async (t) => {
  await rest(
    "POST",
    "/v1/volumes",
    { name: "of-acme" },
    (await newKey("runner", { tenant: "acme" })).key,
  );
  const page = await signedIn(t);
  await page.link("Volumes").click();
  await page.sees("No volumes yet");
  await page.getByRole("combobox", { name: "Tenant" }).selectOption("acme");
  await page.link("of-acme").waitFor();
  assert.equal(page.url(), `${url}/console/acme/volumes`);
  await page.goBack();
  await page.sees("No volumes yet");
});

test("a view says when it is loading, has failed, or is disconnected", async (t) => {
  const page = await signedIn(t);
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route("**/v1/jobs", (route) => released.then(() => route.continue()));
  await page.link("Jobs").click();
  await page.sees("Loading…");
  release();
  await page.sees("No jobs yet");
  await page.unrouteAll({ behavior: "wait" });

  await page.context().setOffline(true);
  await page.sees("Disconnected");
  await page.sees("No jobs yet");
  await review(page, "disconnected");
  await page.context().setOffline(false);
  await page.getByText("Disconnected").waitFor({ state: "hidden" });

  await page.visit("/jobs/unheard-of");
  await page.sees("There is no job", page.getByRole("alert"));
  await review(page, "failed");
});

test("it works by keyboard alone, and keeps a chosen theme", async (t) => {
  const page = await signedIn(t);
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  const tabTo = (text) =>
    eventually(async () => {
      await page.keyboard.press("Tab");
      return (await focused()) === text;
    });
  await tabTo("Volumes");
  await page.keyboard.press("Enter");
  await page.sees("No volumes yet");
  await page.keyboard.press("Tab");
  assert.equal(await focused(), "Create volume");
  for (const key of ["Enter", "Escape"]) await page.keyboard.press(key);
  await eventually(async () => (await page.locator("dialog").count()) === 0);
  await page.keyboard.press("Enter");
  await page.keyboard.type("typed\n");
  await page.link("typed").waitFor();

  await page.getByLabel("Theme").selectOption("dark");
  await page.reload();
  await page.link("typed").waitFor();
  assert.equal(
    await page.evaluate(() => getComputedStyle(document.body).backgroundColor),
    "rgb(20, 23, 28)",
  );
});
