import assert from "node:assert/strict";
import { test } from "node:test";

import { downloaded, eventually, exec, newSandbox, rest, review, signedIn } from "./harness.mjs";

const stateOf = async (id) => (await rest("GET", `/v1/sandboxes/${id}`)).state;
const idIn = (page) => /sandboxes\/(\w+)/.exec(page.url())?.[1];

test("a sandbox is created, listed, paused, resumed and deleted", async (t) => {
  const page = await signedIn(t);
  await page.link("Sandboxes").click();
  await page.sees("No sandboxes yet");
  await page.confirm("Create sandbox");
  await page.button("Pause").click();
  await page.button("Resume").waitFor();
  const id = idIn(page);
  await newSandbox(t, { metadata: { task: "refactor" } });
  await page.visit("/sandboxes");
  await page.sees("paused", page.row(id));
  await page.sees("task=refactor", page.getByRole("row").nth(1));
  await review(page, "sandboxes");
  await page.link(id).click();
  await page.button("Resume").click();
  await page.button("Pause").waitFor();
  await page.confirm("Delete");
  await assert.rejects(stateOf(id), /NOT_FOUND/);
});

test("the terminal takes keys and its size, and is there again after a reload", async (t) => {
  const id = await newSandbox(t);
  const page = await signedIn(t);
  await page.visit(`/sandboxes/${id}/terminal`);
  await page.button("New shell").click();
  const rows = page.locator(".xterm-rows");
  await page.sees("user@", rows);
  await page.keyboard.type("echo $((6 * 7))é $(tput cols); ls --color /\n");
  await page.sees(/42é 1\d\d/, rows);
  await page.sees("usr", rows);
  await review(page, "terminal");
  await page.reload();
  await page.sees("42é", rows);
  await page.keyboard.type("exit 5\n");
  await page.sees("exit 5", page.locator(".badge"));
  await page.keyboard.press("Shift+Tab");
  assert.equal(await page.evaluate(() => document.activeElement.type), "checkbox");
  await page.keyboard.press("Space");
  await page.sees("42é", page.locator(".xterm-accessibility"));
});

test("it shows files, processes, usage and ports", async (t) => {
  const id = await newSandbox(t);
  await exec(id, "mkdir project; echo '<h1>Served</h1>' >project/index.html; ln -s project link");
  await rest("POST", `/v1/sandboxes/${id}/processes`, {
    command: "python3 -u -m http.server 8000 -d project".split(" "),
  });
  const page = await signedIn(t);
  await page.visit(`/sandboxes/${id}/files`);
  await page.link("link/").waitFor();
  await review(page, "files");
  await page.link("project/").click();
  await page.link("index.html").click();
  await page.sees("<h1>Served</h1>", page.group("Contents"));
  assert.equal(await downloaded(page, "Download"), "<h1>Served</h1>\n");
  await page.link("project/").click();
  await page.button("Upload").click();
  await page
    .getByRole("dialog")
    .getByLabel("File")
    .setInputFiles({ name: "a b.txt", mimeType: "text/plain", buffer: Buffer.from("up") });
  await page.getByRole("dialog").getByRole("button", { name: "Upload" }).click();
  await page.link("a b.txt").waitFor();
  assert.equal(await exec(id, "cat 'project/a b.txt'"), "up");
  await page.confirm("Delete", {}, page.row("a b.txt"));
  assert.equal(await exec(id, "ls project"), "index.html\n");

  await page.tab("Ports");
  const [preview] = await Promise.all([
    page.context().waitForEvent("page"),
    page.getByRole("link", { name: /^8000-/ }).click(),
  ]);
  await preview.getByRole("heading", { name: "Served" }).waitFor();
  await preview.close();
  await review(page, "ports");
  await page.tab("Usage");
  await page.sees(/MiB of/, page.getByRole("figure", { name: "Memory" }));
  await review(page, "sandbox-usage");
  await page.tab("Processes");
  await page.sees("running", page.row("http.server"));
  await review(page, "processes");
  await page.confirm("Kill");
  await page.sees("signal 9", page.row("http.server"));
  await page.getByRole("link", { name: "http.server" }).click();
  await page.sees("Serving HTTP", page.locator(".xterm-rows"));
});

test("the timeline is a tree, with diffs, forks and rollbacks from any point", async (t) => {
  const id = await newSandbox(t, { metadata: { task: "fix-flaky-test" }, snapshotIntervalMs: 0 });
  const page = await signedIn(t);
  const timeline = page.getByRole("list", { name: "Timeline" });
  const levels = () =>
    timeline
      .getByRole("listitem")
      .evaluateAll((items) =>
        items.map((each) => `${each.ariaLevel} ${each.querySelector("a, strong").textContent}`),
      );
  await page.visit(`/sandboxes/${id}`);
  await exec(id, "echo one >parser.py; echo old >legacy.py");
  await page.confirm("Snapshot", { Name: "repository cloned" });
  await exec(id, "echo two >parser.py; rm legacy.py; echo new >test_parser.py");
  await page.confirm("Snapshot", { Name: "tests pass" });

  await page.link("repository cloned").click();
  await page.button("Fork from here").click();
  await page.waitForURL(() => idIn(page) !== id);
  const fork = idIn(page);
  t.after(() => rest("DELETE", `/v1/sandboxes/${fork}`));
  assert.equal(await exec(fork, "cat parser.py; echo other >parser.py"), "one\n");
  await page.confirm("Snapshot", { Name: "another approach" });
  await timeline.getByRole("link", { name: id }).click();

  await page.link("repository cloned").click();
  for (const [file, change] of [
    ["/parser.py", "modified"],
    ["legacy.py", "removed"],
    ["test_parser.py", "added"],
  ]) {
    await page.sees(change, page.row(file));
  }
  await review(page, "timeline");
  await page.confirm("Roll back");
  assert.equal(await exec(id, "cat parser.py legacy.py"), "one\nold\n");
  await page.link("Rolled back").waitFor();
  assert.deepEqual(await levels(), [
    "1 repository cloned",
    "2 tests pass",
    "2 Fork begins",
    "2 another approach",
    `2 ${fork}`,
    "1 Rolled back",
    "1 This sandbox",
  ]);
  await page.link("tests pass").click();
  await page.confirm("Delete snapshot");
  await page.link("tests pass").waitFor({ state: "hidden" });
});

test("looking keeps no sandbox awake, and wakes none", async (t) => {
  const id = await newSandbox(t, { snapshotIntervalMs: 0 });
  const page = await signedIn(t);
  await page.visit(`/sandboxes/${id}/processes`);
  await page.sees("No process has been started");
  await rest("PATCH", `/v1/sandboxes/${id}`, { idleTimeoutMs: 5000 });
  await eventually(async () => (await stateOf(id)) === "PAUSED");
  const { snapshotId } = await rest("GET", `/v1/sandboxes/${id}`);

  for (const tab of ["Terminal", "Files", "Processes", "Usage", "Ports"]) {
    await page.tab(tab);
    await page.sees("does not wake it");
  }
  await review(page, "paused");
  await page.tab("Timeline");
  await page.link("Paused").click();
  await page.sees("No file has changed");
  // As when it pauses between two of the page's requests.
  for (const path of ["processes?", "files/list?path=.&"]) {
    await assert.rejects(rest("GET", `/v1/sandboxes/${id}/${path}wake=false`), /CONFLICT/);
  }
  const later = await rest("GET", `/v1/sandboxes/${id}`);
  assert.deepEqual([later.state, later.snapshotId], ["PAUSED", snapshotId]);
});
