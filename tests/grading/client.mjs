// The TypeScript client against a real stack, directly and through a proxy that drops replies.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { test } from "node:test";
import { Bulkhead } from "bulkhead";

const env = readFileSync("bulkhead/env", "utf8");
const variable = (name) => env.match(`${name}='?([^'\n]*)`)[1];
const client = new Bulkhead();

// A client whose connection breaks in place of the first reply with each mark.
async function dropping(marks) {
  const proxy = createServer((near) => {
    const far = connect(new URL(variable("BULKHEAD_URL")).port, "127.0.0.1");
    for (const end of [near, far]) end.unref().on("error", () => near.destroy());
    near.pipe(far);
    far.on("data", (data) => {
      if (marks.length === 0 || !data.includes(marks[0])) return near.write(data);
      marks.shift();
      near.destroy();
    });
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${proxy.address().port}/`;
  return new Bulkhead({ url, key: variable("BULKHEAD_API_KEY") });
}

test("cases get verdicts, and a spec can be run again", async () => {
  const cases = [{ stdin: "é\u2028", expectedStdout: "é\u2028" }, { expectedStdout: "no" }];
  const { id } = await client.submit({ command: ["cat"], cases });
  const result = await client.run(await client.spec(id));
  assert.deepEqual(result.cases.map((each) => each.verdict), ["ACCEPTED", "WRONG_ANSWER"]);
});

test("errors have the server's code and words", async () => {
  await assert.rejects(client.map(["1", { language: "cobol" }]), /jobs\[1\]: unknown language/);
  for (const id of ["absent", "..", "../pool"]) {
    await assert.rejects(client.job(id), { name: "BulkheadError", code: "NOT_FOUND" });
  }
});

test("a stopped stack is not sent its key", async () => {
  mkdirSync("stopped");
  for (const name of ["env", "lock"]) writeFileSync(`stopped/${name}`, env);
  process.env.BULKHEAD_STORAGE__DATA_DIR = "stopped";
  await assert.rejects(new Bulkhead().languages(), /no stack is running/);
  delete process.env.BULKHEAD_STORAGE__DATA_DIR;
});

test("a lost reply makes no second job", async () => {
  const marks = ["HTTP/1.1 202", "HTTP/1.1 202"];
  const flaky = await dropping(marks);
  const labels = { ts: "once" };
  await flaky.run("pass", { labels });
  await flaky.map(["pass"], { labels });
  assert.deepEqual([marks, (await Array.fromAsync(client.jobs({ labels }))).length], [[], 2]);
});

test("streams go on where they broke", async () => {
  const marks = ["two", '"stdout":"late'];
  const flaky = await dropping(marks);
  const { id } = await flaky.submit("echo one; sleep 1; echo two", { language: "bash" });
  const output = await Array.fromAsync(flaky.logs(id), (each) => each.text);
  assert.equal(output.join(""), "one\ntwo\n");
  const results = await flaky.map(["echo early", "sleep 2; echo late"], { language: "bash" });
  assert.deepEqual([marks, results.map((each) => each.stdout)], [[], ["early\n", "late\n"]]);
});

test("a sandbox forks, and an exec is never repeated", async () => {
  const flaky = await dropping(["EXITED"]);
  const sandbox = await client.createSandbox();
  await sandbox.write("a b", "1");
  const before = await sandbox.snapshot();
  await assert.rejects(flaky.sandbox(sandbox.id).run("open('a b', 'a').write('2')"));
  const [fork] = await sandbox.fork();
  await sandbox.rollback(before.id);
  for (const [each, text] of [[sandbox, "1"], [fork, "12"]]) {
    assert.equal(new TextDecoder().decode(await each.read("a b")), text);
    await each.delete();
  }
});

test("an abort cancels the job", async () => {
  const signal = AbortSignal.timeout(500);
  await assert.rejects(client.run({ command: ["sleep", "50"], id: "aborted" }, { signal }));
  assert.equal((await client.wait("aborted")).result.outcome, "CANCELLED");
});
