// Holds `node main.js` at the end of its start-up, until the agent has a job for it.
//
// NODE_OPTIONS preloads this file. It loads what printing needs, waits for its orders on descriptor
// 3, and withdraws. Node then runs the script itself, with no frame of ours below.
"use strict";

const fs = require("fs");
const Module = require("module");
const path = require("path");

const CONTROL = 3;
const OFTEN_WANTED = ["assert", "events", "net", "os", "readline", "stream", "util", "vm"];
const COMMONJS_NAMES = ["exports", "require", "module", "__filename", "__dirname"];

// Not on the real standard output, which Node would make non-blocking.
function warmUp() {
  for (const name of OFTEN_WANTED) require(name);
  const nowhere = new (require("stream").Writable)({ write: (_text, _encoding, done) => done() });
  new console.Console(nowhere).log(1 + 1, "text", { list: [0.5, null] });
  isCommonJs("const squares = [1, 2].map((n) => `${n * n}`);");
}

function isCommonJs(code) {
  try {
    require("vm").compileFunction(code, COMMONJS_NAMES);
    return true;
  } catch {
    return false;
  }
}

// Each is a line of JSON, and none is sent before the last has been answered.
function readOrder() {
  const chunks = [];
  do {
    const chunk = Buffer.allocUnsafe(1 << 16);
    chunks.push(chunk.subarray(0, fs.readSync(CONTROL, chunk)));
    if (chunks.at(-1).length === 0) process.exit(1);
  } while (chunks.at(-1).at(-1) !== "\n".charCodeAt(0));
  return JSON.parse(Buffer.concat(chunks).toString());
}

function become({ script, args, env }) {
  Object.assign(process.env, env);
  const file = path.resolve(script);
  if (file !== process.argv[1]) Module.runMain = Module.runMain.bind(Module, file);
  process.argv.splice(1, 1, file, ...args);
  // Under some VMMs, the clock that never jumps stands still while the VM is paused.
  const timeOrigin = Date.now() - performance.now();
  if (Math.abs(timeOrigin - performance.timeOrigin) > 5) {
    Object.defineProperty(performance, "timeOrigin", { value: timeOrigin, configurable: true });
  }
}

function park() {
  delete process.env.NODE_OPTIONS;
  warmUp();
  void performance.timeOrigin;
  fs.writeSync(CONTROL, "parked");
  let order;
  while ("check" in (order = readOrder())) {
    fs.writeSync(CONTROL, isCommonJs(order.check) ? "commonjs" : "other");
  }
  fs.closeSync(CONTROL);
  become(order);
}

// The job's threads preload it too.
if (process.env.NODE_OPTIONS === `--require=${__filename}`) park();
delete require.cache[__filename];
