// Pages that fail their test if they throw, break their policy, or ask another host for anything.
import assert from "node:assert/strict";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { adminKey, launch, require, rest, signInLink, url } from "./browser.mjs";

export { adminKey, rest, signInLink, url };

const browser = await launch();
after(() => browser.close());

export async function newPage(t) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
  context.setDefaultTimeout(90_000);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`it opened a dialog: ${dialog.message()}`));
  page.on("console", (message) => {
    if (/Content Security Policy|Trusted/.test(message.text())) faults.push(message.text());
  });
  page.on("request", (request) => {
    if (!request.url().startsWith(`${url}/`)) faults.push(`it asked for ${request.url()}`);
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return Object.assign(page, {
    visit: (path, tenant = "default") => page.goto(`${url}/console/${tenant}${path}`),
    link: (name) => page.getByRole("link", { name, exact: true }),
    button: (name) => page.getByRole("button", { name, exact: true }),
    group: (name) => page.getByRole("group", { name, exact: true }),
    row: (hasText) => page.getByRole("row").filter({ hasText }),
    sees: (text, within = page) => within.getByText(text).first().waitFor(),
    tab: (name) => page.getByLabel("Views").getByRole("link", { name }).click(),

    /** Presses a button, fills in its dialog, and presses the one there. */
    async confirm(name, answers = {}, within = page) {
      await within.getByRole("button", { name, exact: true }).click();
      const dialog = await page.getByRole("dialog").elementHandle();
      for (const [label, value] of Object.entries(answers)) {
        await page.getByRole("dialog").getByLabel(label).fill(value);
      }
      await page.getByRole("dialog").getByRole("button", { name }).click();
      await dialog.waitForElementState("hidden");
    },
  });
}

export async function signedIn(t, key = adminKey) {
  const page = await newPage(t);
  await page.goto(await signInLink(key));
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  return page;
}

/** Holds what is on show to axe's rules in both themes, and to a phone's width. */
export async function review(page, name) {
  const photograph = async (variant) => {
    if (!process.env.SCREENSHOTS) return;
    await page.screenshot({
      path: `${process.env.SCREENSHOTS}/${name}-${variant}.png`,
      caret: "initial",
    });
  };
  await page.waitForFunction(() => !document.querySelector(".loading"));
  if (!(await page.evaluate(() => "axe" in window)))
    await page.evaluate(require("axe-core").source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await photograph(colorScheme);
    const { violations, passes } = await page.evaluate(() => window.axe.run());
    const found = violations.map(
      ({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`,
    );
    assert.deepEqual(found, [], `${name}, in the ${colorScheme}`);
    assert.ok(passes.some(({ id }) => id === "color-contrast"));
  }
  const size = page.viewportSize();
  await page.setViewportSize({ width: 375, height: 740 });
  await eventually(
    () => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
    `${name} fits a phone`,
  );
  await photograph("phone");
  await page.setViewportSize(size);
}

export async function eventually(condition, what = String(condition)) {
  for (let tries = 0; !(await condition()); tries++) {
    assert.ok(tries < 900, `it never came true that ${what}`);
    await sleep(100);
  }
}

export async function downloaded(page, button) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.button(button).click(),
  ]);
  return Buffer.concat(await (await download.createReadStream()).toArray()).toString();
}

export function run(spec) {
  return rest("POST", "/v1/jobs?wait=300", { language: "bash", timeoutMs: 240_000, ...spec });
}

export async function newSandbox(t, spec = {}) {
  const { id } = await rest("POST", "/v1/sandboxes?wait=300", spec);
  t.after(() => rest("DELETE", `/v1/sandboxes/${id}`).catch(() => {}));
  return id;
}

export async function exec(id, code) {
  const result = await rest("POST", `/v1/sandboxes/${id}/exec`, {
    language: "bash",
    code,
    timeoutMs: 240_000,
  });
  assert.equal(result.exitCode, 0, result.stderr);
  return result.stdout;
}
