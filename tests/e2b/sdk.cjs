// E2B's JavaScript SDK, unmodified.
const assert = require('node:assert/strict')
const { randomBytes } = require('node:crypto')
const { after, before, describe, test } = require('node:test')
const e2b = require('e2b')

const { Sandbox } = e2b

describe('a sandbox', () => {
  const metadata = { 'a b&=%': 'js é&=%+' }
  let sandbox
  before(async () => {
    sandbox = await Sandbox.create({ timeoutMs: 900_000, envs: { A: '1' }, metadata })
  })
  after(() => sandbox.kill())

  test('runs commands', async () => {
    assert.equal((await sandbox.commands.run('echo $A é', { user: 'root' })).stdout, '1 é\n')
    await assert.rejects(sandbox.commands.run('exit 3'), { exitCode: 3 })
    const sleeper = await sandbox.commands.run('sleep 999', { background: true })
    assert.equal(await sleeper.kill(), true)
    await assert.rejects(sleeper.wait(), { exitCode: -1, error: 'signal: killed' })
  })

  test('takes input as a stream', async () => {
    const cat = await sandbox.commands.run('cat', { background: true, stdin: true })
    await cat.sendStdin('one ')
    const input = sandbox.commands.streamInput(cat.pid)
    await input.send('two ')
    await input.send('three')
    await input.close()
    await cat.closeStdin()
    assert.equal((await cat.wait()).stdout, 'one two three')
  })

  test('moves files as forms, streams and by signed URL', async () => {
    const data = randomBytes(1 << 20)
    await sandbox.files.write('big', new Blob([data]).stream(), { gzip: true })
    assert.deepEqual(Buffer.from(await sandbox.files.read('big', { format: 'bytes' })), data)
    await sandbox.files.write([
      { path: 'dir/a "é"', data: 'a' },
      { path: 'dir/b', data: '' },
    ])
    assert.deepEqual((await sandbox.files.list('dir')).map((each) => each.name), ['a "é"', 'b'])
    assert.equal(await (await fetch(await sandbox.downloadUrl('dir/a "é"'))).text(), 'a')
    await assert.rejects(sandbox.files.read('missing'), e2b.FileNotFoundError)
  })

  test('watches a folder', async () => {
    let tell
    const told = new Promise((resolve) => (tell = resolve))
    const watch = await sandbox.files.watchDir('/tmp', tell)
    await sandbox.files.makeDir('/tmp/new')
    assert.equal((await told).name, 'new')
    await watch.stop()
  })

  test('forks, and lists page by page', async () => {
    const [fork] = await sandbox.fork({ timeoutMs: 900_000 })
    assert.equal((await fork.commands.run('echo $E2B_SANDBOX_ID')).stdout.trim(), fork.sandboxId)
    const ids = []
    for (const pages = Sandbox.list({ query: { metadata }, limit: 1 }); pages.hasNext; ) {
      ids.push((await pages.nextItems()).map((each) => each.sandboxId))
    }
    assert.deepEqual(ids, [[fork.sandboxId], [sandbox.sandboxId]])
    const sleeper = await fork.commands.run('sleep 999', { background: true })
    await fork.kill()
    await assert.rejects(sleeper.wait(), e2b.SandboxNotRunningError)
  })

  test('shares a volume', async () => {
    const volume = await e2b.Volume.create('js')
    await volume.makeDir('/in')
    assert.equal((await volume.writeFile('/in/é', 'one')).size, 3)
    const mounter = await Sandbox.create({ volumeMounts: { '/data': volume } })
    await mounter.commands.run('cp /data/in/é /data/out')
    await mounter.kill()
    assert.equal(await volume.readFile('/out'), 'one')
    assert.deepEqual(
      (await volume.list('/')).map((each) => each.type),
      ['directory', 'file'],
    )
    assert.equal(await volume.exists('/none'), false)
    assert.equal(await e2b.Volume.destroy(volume.volumeId), true)
  })

  test('is refused with a wrong key', async () => {
    await assert.rejects(Sandbox.create({ apiKey: 'e2b_00' }), e2b.AuthenticationError)
  })
})
