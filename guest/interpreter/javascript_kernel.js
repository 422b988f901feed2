// A JavaScript or TypeScript context: Node, taking cells from the agent. language_kernel.h has the protocol.
//
// Cells are evaluated as in a browser's console, by V8's inspector. That gives them top-level
// await, and lets a later cell declare a `let` or `const` again.
'use strict';

const fs = require('fs');
const inspector = require('inspector');
const Module = require('module');
const net = require('net');
const path = require('path');
const { pathToFileURL } = require('url');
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
  const filename = path.resolve('cell.js');
  const loader = new Module(filename);
  loader._compile('module.exports = (name, options) => import(name, options);', filename);
  globalThis.require = Module.createRequire(filename);
  const meta = { url: pathToFileURL(filename).href, filename, dirname: path.dirname(filename) };
  const importNames = async (names, from, attributes) => {
    // Node before 22 knows the attributes by their older name.
    const module = await loader.exports(from, { with: attributes, assert: attributes });
    const missing = names.find((name) => !(name in module));
    if (missing === undefined) return module;
    throw new SyntaxError(`The module '${from}' does not provide an export named '${missing}'`);
  };
  Object.defineProperties(globalThis, {
    __import: { value: Object.assign(loader.exports, { meta }) },
    __importNames: { value: importNames },
  });
}

const nameOf = (node) => node.name ?? node.value;

function asDeclaration({ source, specifiers, attributes = [] }) {
  const given = Object.fromEntries(attributes.map(({ key, value }) => [nameOf(key), value.value]));
  const load = (...names) =>
    `await __importNames(...${JSON.stringify([names, source.value, given])})`;
  const declarations = specifiers.map(({ type, imported, local }) => {
    if (type === 'ImportNamespaceSpecifier') return `const ${local.name} = ${load()};`;
    const name = imported ? nameOf(imported) : 'default';
    return `const { ${JSON.stringify(name)}: ${local.name} } = ${load(name)};`;
  });
  return declarations.join(' ') || `void ${load()};`;
}

// How a node of the syntax tree has to change: [from, to, text], if at all.
function editFor(node, tokens) {
  const { type, start, end, declaration, meta } = node;
  if (type === 'ImportDeclaration') return [start, end, asDeclaration(node)];
  if (type === 'ImportExpression' || meta?.name === 'import') return [start, start, '__'];
  if (!/^Export.*Declaration$/.test(type)) return undefined;
  if (!declaration) return [start, end, ';'];
  const declares = /Declaration$/.test(declaration.type) && declaration.id !== null;
  if (declares) return [start, declaration.start, ';'];
  return [start, tokens.find((token) => token.start > start).end, ';var __default ='];
}

// A console has no `import` or `export`, so the one becomes a call and the other goes. Node's own
// parser finds them.
function withoutModuleSyntax(code) {
  if (!/import|export/.test(code)) return code; // Loading the parser takes a while.
  const edits = [];
  const tokens = [];
  const visit = (node) => {
    const edit = editFor(node, tokens);
    if (edit) edits.push(edit);
    for (const child of Object.values(node)) if (child && typeof child === 'object') visit(child);
  };
  try {
    visit(require('internal/deps/acorn/acorn/dist/acorn').parse(code, {
      ecmaVersion: 'latest',
      allowAwaitOutsideFunction: true,
      allowImportExportEverywhere: true,
      onToken: tokens,
    }));
  } catch {
    return code; // V8 will say what is wrong with it.
  }
  edits.sort(([a], [b]) => b - a); // From the end, so that the offsets stay true.
  for (const [from, to, text] of edits) {
    const lineEnds = code.slice(from, to).replace(/[^\n]/g, '');
    code = code.slice(0, from) + text + lineEnds + code.slice(to);
  }
  return code;
}

// The watchdog of Node's own REPL. It is kept on, because a signal that comes as it is turned off
// is either fatal or saved for the next cell. Stopping it says whether one came, and forgets that.
const { startSigintWatchdog, stopSigintWatchdog } = process.binding('contextify');
function takeSignal() {
  startSigintWatchdog();
  return stopSigintWatchdog();
}

const isTypeScript = process.argv.pop() === 'typescript';

// Types are dropped, not checked. An import that this cell does not use may be for a later one.
function withoutTypes(code) {
  const compilerOptions = { preserveValueImports: true, verbatimModuleSyntax: true };
  const flags = ['--loader=ts', '--log-level=error', '--charset=utf8',
    `--tsconfig-raw=${JSON.stringify({ compilerOptions })}`];
  const { error, status, stdout, stderr } = require('child_process')
    .spawnSync('esbuild', flags, { input: code, encoding: 'utf8', maxBuffer: Infinity });
  if (error) throw new Error('TypeScript needs esbuild, which the template code-interpreter-v1 has');
  if (status !== 0) throw new SyntaxError(stderr.trim());
  return stdout;
}

let count = 0;

// A signal breaks into code that computes, and ends the wait for code that awaits.
function evaluate(code) {
  const expression = `${withoutModuleSyntax(code)}\n//# sourceURL=cell-${++count}`;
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
    const { result, exceptionDetails } = await evaluate(isTypeScript ? withoutTypes(code) : code);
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
