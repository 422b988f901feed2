import assert from "node:assert/strict";
import { test } from "node:test";

import { downloaded, eventually, rest, review, run, signedIn } from "./harness.mjs";

test("a template is built, with its log, and is shared and deleted", async (t) => {
  const page = await signedIn(t);
  await page.link("Templates").click();
  await page.sees("Nothing has been built");
  await page.confirm("Build template", {
    Name: "broken",
    Dockerfile: "FROM base\nRUN echo no $((6 * 7)); exit 3",
  });
  await page.sees("no 42", page.group("Build log"));
  await page.sees("failed", page.locator(".badge"));
  await page.visit("/templates");
  await page.confirm("Build template", {
    Name: "web",
    Dockerfile: "FROM base\nRUN echo made $((6 * 7)) | tee /mark",
  });
  await page.sees("made 42", page.group("Build log"));
  await page.sees("succeeded", page.locator(".badge"));
  await review(page, "build");

  await page.visit("/templates");
  await page.sees("failed", page.row("Build of broken"));
  await review(page, "templates");
  const first = await rest("GET", "/v1/builds?limit=1");
  const second = await rest("GET", `/v1/builds?limit=1&pageToken=${first.nextPageToken}`);
  assert.deepEqual(
    [first.builds[0].name, second.builds[0].name, second.nextPageToken],
    ["web", "broken", ""],
  );
  await page.link("web").click();
  await page.link("Build log").waitFor();
  await review(page, "template");
  await page.confirm("Share");
  await page.confirm("Delete");
  await page.sees("shared", page.group("Templates"));
  await page.link("web").click();
  await page.confirm("Stop sharing");
  await assert.rejects(rest("GET", "/v1/templates/web"), /NOT_FOUND/);
});

test("a volume's files are read at any version, and restored", async (t) => {
  const page = await signedIn(t);
  await page.link("Volumes").click();
  await page.button("Create volume").click();
  await page.keyboard.type("no good\n");
  await page.getByRole("dialog").getByRole("alert").waitFor();
  assert.equal(await page.getByLabel("Name").inputValue(), "no good");
  await review(page, "bad-input");
  await page.keyboard.press("Escape");
  await page.confirm("Create volume", { Name: "data" });
  for (const text of ["early", "late"])
    await rest("PUT", "/v1/volumes/data/files?path=sets/a.csv", text);
  await page.link("data").waitFor();
  await review(page, "volumes");

  await page.link("data").click();
  await page.tab("Versions");
  const earlier = page.getByRole("row").nth(2);
  await earlier.waitFor();
  await review(page, "volume-versions");
  await page.confirm("Restore", {}, earlier);
  await earlier.filter({ hasText: "upload" }).waitFor();
  await page.sees("restore", page.getByRole("row").nth(1));
  await earlier.getByRole("link").click();
  await page.link("sets/").click();
  await page.link("a.csv").click();
  await page.sees("late", page.group("Contents"));
  await review(page, "volume-file");
  await page.visit("/volumes/data/files?path=/sets/a.csv");
  await page.sees("early", page.group("Contents"));
  await page.confirm("Delete volume");
  await page.sees("No volumes yet");
});

test("a secret is set, never shown, and deleted", async (t) => {
  const page = await signedIn(t);
  await page.link("Secrets").click();
  await page.confirm("Set secret", {
    Name: "models",
    Value: "canary-1234",
    Hosts: "api.test, other.test",
  });
  await page.sees("api.test, other.test", page.row("models"));
  assert.ok(!(await page.content()).includes("canary"));
  await review(page, "secrets");
  await page.confirm("Delete");
  await page.sees("No secrets yet");
});

test("a key is shown once and revoked, and the activity says who did it", async (t) => {
  const page = await signedIn(
    t,
    (await rest("POST", "/v1/keys", { role: "owner", name: "lead" })).key,
  );
  await page.link("Keys").click();
  await page.confirm("Create key", { Name: "nightly tests", Days: "30" });
  const key = await page.getByLabel("shown only this once").inputValue();
  const { role, id, expiresAt } = await rest("GET", "/v1/keys/self", undefined, key);
  assert.deepEqual(
    [role, Math.round((Date.parse(expiresAt) - Date.now()) / 86_400_000)],
    ["runner", 30],
  );
  await page.button("Done").click();
  await page.row("nightly tests").waitFor();
  assert.ok(!(await page.content()).includes(key));
  await review(page, "keys");
  await page.confirm("Revoke", {}, page.row("nightly tests"));
  await assert.rejects(rest("GET", "/v1/jobs", undefined, key), /UNAUTHENTICATED/);

  await page.link("Activity").click();
  await page.sees("lead", page.row(`DELETE /v1/keys/${id}`));
  await review(page, "activity");
  await page.link("lead").first().click();
  await eventually(async () => (await page.getByRole("row").count()) === 3);
});

test("usage is by day, and as CSV", async (t) => {
  await Promise.all([run({ code: "true" }), run({ code: "true" })]);
  await eventually(async () => (await rest("GET", "/v1/usage")).days.at(-1)?.jobs > 0);
  const { day } = (await rest("GET", "/v1/usage")).days.at(-1);
  const page = await signedIn(t);
  await page.link("Usage").click();
  await page.row(day).waitFor();
  await review(page, "usage");
  assert.match(await downloaded(page, "Download CSV"), new RegExp(`^${day},default,[12],`, "m"));
  await page.getByLabel("To", { exact: true }).fill("2020-01-01");
  await page.keyboard.press("Enter");
  await page.sees("Nothing was used");
});

test("a tenant is created, given a quota, suspended and deleted", async (t) => {
  const page = await signedIn(t);
  await page.link("Tenants").click();
  await page.confirm("Create tenant", { Name: "acme" });
  const row = page.row("acme");
  await page.confirm("Set quota", { VMs: "20" }, row);
  assert.equal((await rest("GET", "/v1/tenants/acme")).limits.maxVms, 20);
  await page.confirm("Suspend", {}, row);
  await page.sees("suspended", row);
  await review(page, "tenants");
  await page.button("Resume").click();
  await page.sees("active", row);
  await page.button("Delete").click();
  await page.keyboard.type("default\n");
  await page.sees("That is not its name");
  await page.keyboard.press("Escape");
  await page.confirm("Delete", { "Its name": "acme" });
  await row.waitFor({ state: "hidden" });
  await assert.rejects(rest("GET", "/v1/tenants/acme"), /NOT_FOUND/);
});
