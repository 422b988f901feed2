import assert from "node:assert/strict";
import { test } from "node:test";

import { exec, newSandbox, rest, review, run, signedIn } from "./harness.mjs";

const statusOf = (host) => `curl -s -o /dev/null -w '%{http_code}' https://${host}/v1/models`;
const egress = { allow: [{ host: "api.test" }], deny: [{ host: "hooks.test" }] };

test("decisions come as they are made, and a denied host is allowed for a sandbox", async (t) => {
  const id = await newSandbox(t, { egress });
  const page = await signedIn(t);
  await page.link("Network").click();
  await page.sees("Nothing has tried");
  await exec(id, statusOf("api.test"));
  await page.sees("GET /v1/models", page.row("api.test:443"));
  assert.equal(await exec(id, statusOf("other.test")), "403");
  await page.sees("denied: no rule", page.row("other.test:443"));
  await exec(id, statusOf("hooks.test"));
  await page.sees("denied: deny rule", page.row("hooks.test:443"));
  assert.equal(await page.button("Allow").count(), 1);
  assert.equal(await page.getByRole("row").count(), 4, "each is there once");

  await page.confirm("Allow");
  await page.sees("other.test", page.group("Rules"));
  assert.notEqual(await exec(id, statusOf("other.test")), "403");
  assert.equal(await exec(id, statusOf("hooks.test")), "403");
  await page.sees(
    "allowed",
    page.group("Decisions").getByRole("row").filter({ hasText: "other.test" }),
  );
  await review(page, "sandbox-network");
  await page.confirm(
    "Remove",
    {},
    page.group("Rules").getByRole("row").filter({ hasText: "other.test" }),
  );
  assert.equal(await exec(id, statusOf("other.test")), "403");
  assert.notEqual(await exec(id, statusOf("api.test")), "403");
});

test("a job is run again with the host that it was denied", async (t) => {
  const { id } = await run({ code: statusOf("pypi.test"), egress });
  const page = await signedIn(t);
  await page.visit("/network?decision=denied&host=pypi");
  await page.link(id).click();
  await page.waitForURL(`**/jobs/${id}/network`);
  await page.confirm("Allow");
  await page.waitForURL(({ pathname }) => !pathname.includes(id));
  await page.tab("Network");
  await page.sees("allowed", page.row("pypi.test"));
});

test("a tripwire that went off is listed, and its sandbox asks before it resumes", async (t) => {
  const id = await newSandbox(t, {
    egress: { ...egress, tripwire: { deniedDestinations: 2, action: "FREEZE" } },
  });
  const page = await signedIn(t);
  await page.link("Network").click();
  await page.sees("No tripwire has gone off");
  const command = ["sh", "-c", `${statusOf("npm.test")}; ${statusOf("apt.test")}`];
  await rest("POST", `/v1/sandboxes/${id}/processes`, { command });
  await page.sees("2 destinations were denied", page.group("Tripwires"));
  await page.sees("tripwire", page.row("apt.test"));
  await review(page, "network");
  await page.group("Tripwires").getByRole("link", { name: id }).click();
  await page.sees("frozen", page.locator(".heading .badge"));
  await page.confirm("Resume");
  await page.button("Pause").waitFor();
});

test("a long log opens at its end", async (t) => {
  const id = await newSandbox(t, { egress: { ...egress, tripwire: { action: "ALERT" } } });
  await exec(id, "curl -s 'http://api.test/[1-150]' http://api.test/last >/dev/null");
  const page = await signedIn(t);
  await page.link("Network").click();
  await page.sees("GET /last", page.group("Decisions").getByRole("row").nth(1));
  assert.equal(await page.group("Decisions").getByRole("row").count(), 101);
});
