import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { downloaded, rest, review, run, signedIn } from "./harness.mjs";

test("the list is live, and its filters are in the URL", async (t) => {
  const page = await signedIn(t);
  await page.sees("No job has finished lately");
  await page.link("Jobs").click();
  await page.sees("No jobs yet");
  await run({ id: "passes", code: "true", labels: { run: "7" } });
  await run({ id: "fails", code: "exit 3" });
  await run({ id: "hangs", code: "sleep 60", timeoutMs: 300 });
  await page.sees("timed out", page.row("hangs"));
  await page.sees("exit 3", page.row("fails"));
  await review(page, "jobs");

  await page.getByLabel("Label").fill("run=7");
  await page.keyboard.press("Enter");
  await page.reload();
  await page.link("passes").waitFor();
  assert.equal(await page.getByRole("row").count(), 2);
  await page.getByLabel("Outcome").selectOption("LOST");
  await page.sees("No job matches");
});

test("a job shows its output, code, phases and files, and runs again", async (t) => {
  const code = "echo counted; echo careful >&2; wc -l <rows.csv >count.txt";
  const { id } = await run({
    code,
    files: [{ path: "rows.csv", text: "a,b\n1,2\n" }],
    collect: ["count.txt"],
  });
  const page = await signedIn(t);
  await page.visit(`/jobs/${id}`);
  await page.sees("counted", page.group("Output"));
  await page.sees("careful", page.locator(".stderr"));
  assert.equal(await page.getByLabel("Phases").getByRole("listitem").count(), 5);
  await review(page, "job");
  assert.equal(await downloaded(page, "Download stdout"), "counted\n");
  await page.tab("Code");
  assert.equal(await page.group("Code").textContent(), code);
  await review(page, "job-code");
  await page.tab("Files");
  assert.equal(await downloaded(page, "Download"), "2\n");
  await page.link("rows.csv").click();
  await page.sees("a,b", page.group("Contents"));
  await review(page, "job-files");

  await page.button("Run again").click();
  await page.waitForURL(({ pathname }) => !pathname.includes(id));
  await page.sees("counted", page.group("Output"));
});

test("a graded job opens at its first wrong case", async (t) => {
  const cases = [
    ["2", "4"],
    ["3", "9"],
    ["0", "0"],
  ].map(([stdin, expectedStdout]) => ({ stdin, expectedStdout }));
  const { id } = await run({ code: "read n; echo $((n + n))", cases });
  const page = await signedIn(t);
  await page.visit(`/jobs/${id}`);
  await page.sees("wrong answer", page.row("Case 2"));
  const shown = await Promise.all(
    ["Input", "Expected", "Printed"].map((name) => page.group(name).textContent()),
  );
  assert.deepEqual(shown, ["3", "9", "6\n"]);
  await review(page, "job-cases");
});

test("a running job's output comes as it is printed, and cancelling asks first", async (t) => {
  const spec = { language: "bash", code: "echo first; cat", streamStdin: true, timeoutMs: 240_000 };
  const { id } = await rest("POST", "/v1/jobs", spec);
  const page = await signedIn(t);
  await page.visit(`/jobs/${id}`);
  await page.sees("first", page.group("Output"));
  await page.button("Cancel job").click();
  await review(page, "job-cancel");
  await page.keyboard.press("Enter"); // The focus starts on the harmless button.
  await rest("POST", `/v1/jobs/${id}/stdin`, "second\n");
  await page.sees("second", page.group("Output"));
  await page.confirm("Cancel job");
  await page.button("Run again").waitFor();
  assert.equal((await rest("GET", `/v1/jobs/${id}`)).result.outcome, "CANCELLED");
});

test("a long output shows its start, and on request all of it", async (t) => {
  const { id, result } = await run({
    language: "python",
    code: "print('😀é\\n' * 50000 + 'a😀' * 50000 + 'END')",
  });
  const page = await signedIn(t);
  await page.visit(`/jobs/${id}`);
  await page.button("Show the rest").click();
  await page.locator("[aria-label=Output][aria-busy=false]", { hasText: "END" }).waitFor();
  const blocks = await page.group("Output").locator("pre").allTextContents();
  assert.ok(blocks.join("") === result.stdout && blocks.every((block) => block.isWellFormed()));
});

test("the playground runs code, and so do the calls that it shows", async (t) => {
  const page = await signedIn(t);
  await page.link("Playground").click();
  const code = `name = input()\nprint(f"it's {name}", '$HOME \`id\` \\\\ é')\n`;
  const expected = "it's Ada $HOME `id` \\ é\n";
  await page.getByRole("textbox", { name: "Code" }).fill(code);
  await page.getByRole("textbox", { name: "Standard input" }).fill("Ada");
  await page.keyboard.press("Control+Enter");
  await page.sees("exit 0");
  await page.sees("it's Ada", page.group("Output"));
  await review(page, "playground");
  await page.reload();
  assert.equal(await page.getByRole("textbox", { name: "Code" }).inputValue(), code);

  const runShown = async (program, title) =>
    execFileSync(program, ["-c", await page.group(title).textContent()], {
      encoding: "utf8",
      stdio: "pipe",
    });
  assert.equal(JSON.parse(await runShown("bash", "With curl")).result.stdout, expected);
  assert.equal(await runShown(process.env.SDK_PYTHON, "With Python"), expected);
});

test("a batch shows its progress and its jobs, and is cancelled", async (t) => {
  const page = await signedIn(t);
  await page.link("Batches").click();
  await page.sees("No batches yet");
  const jobs = ["true", "true", "false", "sleep 200"].map((code) => ({ code }));
  const defaults = { language: "bash", timeoutMs: 240_000, labels: { suite: "nightly" } };
  await rest("POST", "/v1/batches", { id: "nightly", jobs, defaults });
  await page.sees("3 of 4", page.row("nightly"));
  await review(page, "batches");
  await page.link("nightly").click();
  await page.sees("exit 1", page.group("Jobs"));
  assert.equal(await page.getByRole("row").count(), 5);
  await review(page, "batch");
  await page.confirm("Cancel batch");
  await page.sees("4 of 4");
});

test("the overview has the queue, the pools, the workers and the latency", async (t) => {
  const page = await signedIn(t);
  const { workers } = await rest("GET", "/v1/pool");
  await page.sees(workers[0].name, page.group("Workers"));
  await page.sees("default", page.group("Queues"));
  await page.sees(/\d m?s/, page.row("Total"));
  await review(page, "overview");
});
