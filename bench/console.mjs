// The browser's part of console.cc. Each argument is TENANT:KEY:SANDBOX. For each screen it prints
// its name and a median for each tenant.
import { launch, signInLink, url } from "../tests/console/browser.mjs";

const rounds = 11;
// Each with its path, and what it has once it has loaded.
const screens = {
  Overview: ["", ".chart"],
  Jobs: ["/jobs", "tbody tr"],
  "A job": ["/jobs/printer", "[aria-label=Output][aria-busy=false]"],
  Sandboxes: ["/sandboxes", "tbody tr"],
  "A sandbox": ["/sandboxes/ID", ".timeline li"],
};

function timeUntilPainted(selector) {
  return new Promise((resolve) => {
    const look = () => {
      if (!document.querySelector(selector)) requestAnimationFrame(look);
      else setTimeout(() => resolve(performance.now()));
    };
    requestAnimationFrame(look);
  });
}

const browser = await launch();
const tenants = [];
for (const [name, key, sandbox] of process.argv.slice(2).map((each) => each.split(":"))) {
  const page = await (await browser.newContext()).newPage();
  await page.goto(await signInLink(key));
  await page.waitForSelector("main .facts");
  tenants.push({ name, page, sandbox });
}
for (const [title, [path, selector]] of Object.entries(screens)) {
  const times = tenants.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, { name, page, sandbox }] of tenants.entries()) {
      await page.goto(`${url}/console/${name}${path.replace("ID", sandbox)}`, {
        waitUntil: "commit",
      });
      times[index].push(await page.evaluate(timeUntilPainted, selector));
      await page.goto("about:blank");
    }
  }
  console.log([title, ...times.map((each) => each.sort((a, b) => a - b)[rounds >> 1])].join("\t"));
}
await browser.close();
