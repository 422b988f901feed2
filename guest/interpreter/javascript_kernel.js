// A JavaScript context: Node, taking cells from the agent. language_kernel.h has the protocol.
//
// Cells are evaluated as in a browser's console, by V8's inspector. That gives them top-level
// await, and lets a later cell declare a `let` or `const` again.
'use strict';

const fs = require('fs');
const inspector = require('inspector');
const Module = require('module');
const net = require('net');
const path = require('path');
const util = require('util');
const vm = require('vm');

const ORDERS = 3;
const REPORTS = 4;
const INTERRUPTED = 'ERR_SCRIPT_EXECUTION_INTERRUPTED';
const LONGEST_TEXT = 1 << 20;

const session = new inspector.Session();
session.connect();

// The inspector answers at once, unless the code awaits.
function ask(method, parameters) {
  return new Promise((resolve, reject) =>
    session.post(method, parameters, (error, reply) => (error ? reject(error) : resolve(reply))));
}

function write(descriptor, ...content) {
  const bytes = Buffer.from(...content);
  for (let done = 0; done < bytes.length; ) done += fs.writeSync(descriptor, bytes, done);
}

// So that output is all there when a cell ends, and an interrupt cannot leave a stream mid-write.
function makeUnbuffered(stream) {
  stream._handle.setBlocking(true);
  stream.write = (chunk, ...rest) => {
    write(stream.fd, chunk, rest.find((each) => typeof each === 'string'));
    if (typeof rest.at(-1) === 'function') process.nextTick(rest.at(-1), null);
    return true;
  };
}

// The round trip through UTF-8 replaces lone surrogates.
const fit = (text) => Buffer.from(String(text).slice(0, LONGEST_TEXT)).toString();
const report = (event) => write(REPORTS, JSON.stringify(event) + '\n');

function reportError(thrown) {
  const error = util.types.isNativeError(thrown)
    ? thrown
    : { name: 'Error', message: typeof thrown === 'string' ? thrown : util.inspect(thrown) };
  const lines = String(error.stack ?? `${error.name}: ${error.message}`).split('\n');
  const ours = lines.findIndex((line) => /node:inspector|javascript_kernel/.test(line));
  const traceback = fit((ours < 0 ? lines : lines.slice(0, ours)).join('\n'));
  report({ error: { name: fit(error.name), value: fit(error.message), traceback } });
}

// Turns the inspector's handle on a value into the value.
async function valueOf({ objectId, value, unserializableValue }) {
  const global = await ask('Runtime.evaluate', { expression: 'globalThis', objectGroup: 'cell' });
  await ask('Runtime.callFunctionOn', {
    objectId: global.result.objectId,
    functionDeclaration: 'function (value) { this[Symbol.for("cell.value")] = value; }',
    arguments: [{ objectId, value, unserializableValue }],
  });
  const found = globalThis[Symbol.for('cell.value')];
  delete globalThis[Symbol.for('cell.value')];
  return { found }; // Wrapped, so that a promise is not awaited.
}

// `require` and `import` find packages as a file in the working folder would.
function provideModules() {
  const file = path.resolve('cell.js');
  const loader = new Module(file);
  loader._compile('module.exports = (name, options) => import(name, options);', file);
  globalThis.require = Module.createRequire(file);
  Object.defineProperty(globalThis, '__import', { value: loader.exports });
}

function asDeclaration({ source, specifiers }) {
  const module = `await __import(${source.raw})`;
  const declarations = specifiers.map(({ type, imported, local }) => {
    if (type === 'ImportNamespaceSpecifier') return `const ${local.name} = ${module};`;
    const name = imported ? (imported.raw ?? imported.name) : 'default';
    return `const { ${name}: ${local.name} } = ${module};`;
  });
  return declarations.join(' ') || `void ${module};`;
}

// A console has no `import`, so each becomes a call. Node's own parser finds them.
function withoutImports(code) {
  if (!/\bimport\b/.test(code)) return code;
  const edits = [];
  const visit = (node) => {
    if (node.type === 'ImportDeclaration') {
      const lineEnds = code.slice(node.start, node.end).replace(/[^\n]/g, '');
      edits.push([node.start, node.end, asDeclaration(node) + lineEnds]);
    }
    if (node.type === 'ImportExpression') edits.push([node.start, node.start, '__']);
    for (const child of Object.values(node)) if (child && typeof child === 'object') visit(child);
  };
  try {
    visit(require('internal/deps/acorn/acorn/dist/acorn').parse(code, {
      ecmaVersion: 'latest',
      allowAwaitOutsideFunction: true,
      allowImportExportEverywhere: true,
    }));
  } catch {
    return code; // V8 will say what is wrong with it.
  }
  edits.sort(([a], [b]) => b - a); // From the end, so that the offsets stay true.
  for (const [from, to, text] of edits) code = code.slice(0, from) + text + code.slice(to);
  return code;
}

// The watchdog of Node's own REPL. It is kept on, because a signal that comes as it is turned off
// is either fatal or saved for the next cell. Stopping it says whether one came, and forgets that.
const { startSigintWatchdog, stopSigintWatchdog } = process.binding('contextify');
function takeSignal() {
  startSigintWatchdog();
  return stopSigintWatchdog();
}

let count = 0;

// A signal breaks into code that computes, and ends the wait for code that awaits.
function evaluate(code) {
  const expression = `${withoutImports(code)}\n//# sourceURL=cell-${++count}`;
  let watch;
  takeSignal(); // One that came too late for the last cell.
  return new Promise((resolve, reject) => {
    watch = setInterval(() => takeSignal() && reject({ code: INTERRUPTED }), 100);
    globalThis[Symbol.for('cell.start')] = () => {
      report({ count });
      const parameters = { expression, replMode: true, awaitPromise: true, objectGroup: 'cell' };
      ask('Runtime.evaluate', parameters).then(resolve, reject);
    };
    vm.runInThisContext('globalThis[Symbol.for("cell.start")]()', { breakOnSigint: true });
  }).finally(() => clearInterval(watch));
}

async function runCell(code) {
  try {
    const { result, exceptionDetails } = await evaluate(code);
    const { found } = await valueOf(exceptionDetails?.exception ?? result);
    if (exceptionDetails) {
      reportError(found);
    } else if (found !== undefined) {
      const text = util.inspect(found, { depth: 4, maxStringLength: null });
      report({ display: { main: true, formats: { 'text/plain': fit(text) } } });
    }
  } catch (error) {
    const interrupted = { name: 'Interrupted', value: '', traceback: 'Interrupted' };
    if (error?.code === INTERRUPTED) report({ error: interrupted });
    else reportError(error);
  }
  await ask('Runtime.releaseObjectGroup', { objectGroup: 'cell' });
  await new Promise(setImmediate); // What the cell's settled promises print belongs to it.
}

// V8's generator cannot be seeded again, so a copy of the VM would repeat its numbers.
const randomWords = new Uint32Array(1024);
const randomSource = fs.openSync('/dev/urandom');
let wordsLeft = 0;
Math.random = function random() {
  if (wordsLeft === 0) wordsLeft = fs.readSync(randomSource, randomWords) / 4;
  return ((randomWords[--wordsLeft] >>> 11) * 2 ** 32 + randomWords[--wordsLeft]) / 2 ** 53;
};

async function* readOrders() {
  let pending = '';
  for await (const text of new net.Socket({ fd: ORDERS, writable: false }).setEncoding('utf8')) {
    const orders = (pending + text).split('\0');
    pending = orders.pop();
    for (const order of orders) yield cut(order, ' ');
  }
}

function cut(text, separator) {
  const at = text.indexOf(separator);
  return [text.slice(0, at), text.slice(at + 1)];
}

async function main() {
  process.execArgv = [];
  [process.stdout, process.stderr].forEach(makeUnbuffered);
  startSigintWatchdog();
  process.on('uncaughtException', (error) => console.error('Uncaught', error));
  provideModules();
  write(REPORTS, '\0');

  const replaced = new Map();
  for await (const [verb, rest] of readOrders()) {
    if (verb === 'set' || verb === 'once') {
      const [name, value] = cut(rest, '=');
      if (verb === 'once') replaced.set(name, process.env[name]);
      process.env[name] = value;
    } else if (verb === 'reseed') {
      wordsLeft = 0;
    } else if (verb === 'run') {
      await runCell(rest);
      for (const [name, value] of replaced) {
        if (value === undefined) delete process.env[name];
        else process.env[name] = value;
      }
      replaced.clear();
      write(REPORTS, '\0');
    }
  }
}

main();
