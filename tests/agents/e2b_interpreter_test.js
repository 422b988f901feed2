// E2B's code-interpreter package for JavaScript, unmodified.
const assert = require('node:assert/strict');
const { after, before, test } = require('node:test');
const { Sandbox } = require('@e2b/code-interpreter');

let sandbox;
before(async () => {
  sandbox = await Sandbox.create('data', { envs: { COLOUR: 'green' }, timeoutMs: 900_000 });
});
after(() => sandbox.kill());

test('keeps state, streams output and reports errors', async () => {
  const seen = [];
  const onStdout = ({ line }) => seen.push(line);
  await sandbox.runCode("n = 21; print('😀' * 30000)", { onStdout });
  assert.equal(seen.join(''), '😀'.repeat(30000) + '\n');
  assert.equal((await sandbox.runCode('n * 2')).text, '42');
  const { error } = await sandbox.runCode('missing');
  assert.deepEqual([error.name, error.value], ['NameError', "name 'missing' is not defined"]);
});

test('gives images and tables', async () => {
  const { results } = await sandbox.runCode(`
    import pandas; from PIL import Image
    display(Image.new('L', (2, 2)))
    pandas.DataFrame({'a': [1, 2]})`);
  assert.equal(Buffer.from(results[0].png, 'base64').toString('latin1', 1, 4), 'PNG');
  assert.deepEqual(results[1].data, { a: [1, 2] });
});

test('runs JavaScript in a context of its own', async () => {
  const context = await sandbox.createCodeContext({ language: 'javascript', cwd: '/tmp' });
  const code = 'await Promise.resolve(process.cwd() + process.env.COLOUR + process.env.ONCE)';
  assert.equal((await sandbox.runCode(code, { context, envs: { ONCE: '!' } })).text, '/tmpgreen!');
  assert.equal((await sandbox.listCodeContexts()).at(-1).id, context.id);
  await sandbox.removeCodeContext(context);
  await assert.rejects(sandbox.restartCodeContext(context), /no context/);
});

test('its timeout interrupts the cell and keeps the state', async () => {
  const spin = sandbox.runCode('while True: pass', { timeoutMs: 500 });
  await assert.rejects(spin, { name: 'TimeoutError' });
  assert.equal((await sandbox.runCode('n')).text, '21');
});
