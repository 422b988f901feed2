// Besides what is asserted here, the harness fails a page that opens a dialog, breaks its policy or
// asks another host for anything.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";

import { eventually, exec, newSandbox, rest, review, run, signedIn, url } from "./harness.mjs";

const markup = "<img src=x onerror=alert(1)><script>alert(2)<\\script>";
const webPage = "<script>alert(3)</script><img src=http://other.test/seen>";
const drawing = `<svg xmlns="http://www.w3.org/2000/svg" width="90" height="40" onload="alert(4)">
  <script>alert(5)</script><image href="http://other.test/seen"/><rect width="90" height="40" fill="teal"/></svg>`;
const escapes =
  "\x1b]0;title\x07\x1b]52;c;c3RvbGVu\x07\x1b]8;;javascript:alert(6)\x07click\x1b]8;;\x07\x1b[38;2;1;200;3mgreen\x1b[0m";
const files = [
  { path: `${markup}.txt`, text: markup },
  { path: "page.html", text: webPage },
  { path: "drawing.svg", text: drawing },
  { path: "invoice\u202efdp.exe", text: "x" },
  { path: "a?b=c#d&path=%2e%2e", text: "found" },
  { path: "x".repeat(250), text: "x" },
];

async function checkFiles(page) {
  await page.link("invoice\\u{202e}fdp.exe").waitFor();
  for (const { path, text } of [files[0], files[1], files[4]]) {
    await page.link(path).click();
    await eventually(async () => (await page.group("Contents").textContent()) === text);
    await page.goBack();
  }
  await page.link("drawing.svg").click();
  const picture = page.getByRole("img", { name: "drawing.svg" });
  await eventually(() => picture.evaluate((image) => image.naturalWidth === 90));
  assert.match(await picture.getAttribute("src"), /^data:/);
}

test("a job's output, labels and files are text", async (t) => {
  const { id } = await run({
    code: "cat; echo '\u202eevil' >&2",
    stdin: `${markup}\n${escapes}\n${"w".repeat(3000)}`,
    files,
    labels: { [markup.slice(0, 60)]: markup },
  });
  const page = await signedIn(t);
  await page.link("Jobs").click();
  await page.sees("onerror", page.row(id));
  await page.link(id).click();
  for (const text of [markup, "\\x1b]52;c;", "\\u{202e}evil"])
    await page.sees(text, page.group("Output"));
  assert.equal(await page.locator("main img, main script, .text a").count(), 0);
  await review(page, "hostile-job");
  await page.tab("Files");
  await checkFiles(page);
});

test("a sandbox's files, processes, diffs and requests are text, and its escapes stay in the terminal", async (t) => {
  const id = await newSandbox(t, { egress: { allow: [{ host: "api.test" }] } });
  const snapshot = await rest("POST", `/v1/sandboxes/${id}/snapshots`, {});
  for (const { path, text } of files) {
    await rest("PUT", `/v1/sandboxes/${id}/files?path=${encodeURIComponent(path)}`, text);
  }
  await exec(
    id,
    "ln -s /dev/zero endless; truncate -s 100G vast; curl -s 'http://api.test/<b>x</b>'",
  );
  const page = await signedIn(t);
  await page.visit(`/sandboxes/${id}/files`);
  await review(page, "hostile-files");
  await checkFiles(page);
  await page.visit(`/sandboxes/${id}/files?path=endless`);
  await page.sees("neither a file nor a folder");
  await page.visit(`/sandboxes/${id}/files?path=vast`);
  await page.sees("This file is not text");
  await exec(id, "rm vast");
  await page.visit(`/sandboxes/${id}/timeline?at=${snapshot.id}`);
  await page.sees(markup, page.group("Changes"));
  await page.tab("Network");
  await page.sees("x", page.row("api.test:80"));
  assert.equal(await page.locator("main img, main b").count(), 0);

  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  const command = ["sh", "-c", 'printf %s "$0"; cat', `${escapes} ${markup}`];
  await rest("POST", `/v1/sandboxes/${id}/processes`, { command, pty: { columns: 80, rows: 24 } });
  await page.tab("Processes");
  await page.getByRole("link", { name: "printf" }).click();
  const green = page.locator(".xterm-rows").getByText("green");
  assert.equal(await green.evaluate((span) => getComputedStyle(span).color), "rgb(1, 200, 3)");
  const { x, y } = await page.locator(".xterm-rows").boundingBox();
  await page.mouse.move(x + 10, y + 8);
  await page.mouse.click(x + 12, y + 8);
  await page.sees("onerror", page.locator(".xterm-rows"));
  assert.equal(await page.title(), `${id} · Bulkhead`);
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "");
  assert.equal(page.context().pages().length, 1);
});

// What a page tries with the sign-in of whoever opens it. It is even given the header's half.
async function tryTheSession([api, half]) {
  const attempt = (action) =>
    Promise.resolve()
      .then(action)
      .catch(() => "refused");
  const make = (headers) =>
    fetch(`${api}/v1/volumes`, {
      method: "POST",
      body: '{"name": "stolen"}',
      credentials: "include",
      headers,
    });
  const frame = Object.assign(document.createElement("iframe"), { src: `${api}/console/` });
  await new Promise((resolve) =>
    document.body.appendChild(frame).addEventListener("load", resolve),
  );
  return [
    await attempt(() => localStorage.session ?? "refused"),
    await attempt(async () => ((await make({})).ok ? "made" : "refused")),
    await attempt(async () => ((await make({ "Bulkhead-Session": half })).ok ? "made" : "refused")),
    await attempt(() => frame.contentWindow.localStorage.session),
  ];
}

test("no page of a guest's can use the sign-in, wherever it is served", async (t) => {
  const id = await newSandbox(t);
  await rest("POST", `/v1/sandboxes/${id}/processes`, {
    command: "python3 -m http.server 8000".split(" "),
  });
  await exec(id, "curl -s --retry 60 --retry-delay 1 --retry-connrefused localhost:8000");
  const { accessToken } = await rest("GET", `/v1/sandboxes/${id}`);
  // It stands for a port that `sandbox forward` has put on the console's host.
  let overheard;
  const forwarded = createServer((request, reply) => {
    overheard = request.headers.cookie;
    reply.end("forwarded");
  });
  await new Promise((resolve) => forwarded.listen(0, "127.0.0.1", resolve));
  t.after(() => forwarded.close());

  const page = await signedIn(t);
  const half = await page.evaluate(() => localStorage.session);
  for (const address of [
    (await rest("GET", `/v1/sandboxes/${id}/previews/8000`)).url,
    `${url}/v1/sandboxes/${id}/ports/8000/?bulkhead_token=${accessToken}`,
    `http://127.0.0.1:${forwarded.address().port}/`,
  ]) {
    const guests = await page.context().newPage();
    assert.equal((await guests.goto(address)).status(), 200);
    assert.deepEqual(
      await guests.evaluate(tryTheSession, [url, half]),
      Array(4).fill("refused"),
      address,
    );
    assert.ok(
      guests.frames().every((frame) => !frame.url().includes("/console")),
      "it framed the console",
    );
    await guests.close();
  }
  assert.deepEqual((await rest("GET", "/v1/volumes")).volumes, []);
  assert.match(overheard, /bulkhead_console_/);
  const replayed = await fetch(`${url}/v1/jobs`, {
    headers: { Cookie: overheard, "Bulkhead-Session": "" },
  });
  assert.equal(replayed.status, 401);
});

test("the policy would stop markup that got in", async (t) => {
  const page = await (await signedIn(t)).context().newPage();
  await page.goto(`${url}/console/`);
  await assert.rejects(
    page.evaluate((html) => (document.body.innerHTML = html), markup),
    /TrustedHTML/,
  );
  const blocked = page.evaluate(
    () =>
      new Promise((resolve) => {
        document.addEventListener("securitypolicyviolation", (event) =>
          resolve(event.effectiveDirective),
        );
        new Image().src = "/healthz";
      }),
  );
  assert.equal(await blocked, "img-src");
});
