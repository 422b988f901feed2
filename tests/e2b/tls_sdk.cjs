// Connects over TLS to the sandbox that the argument names.
const assert = require('node:assert/strict')
const { Sandbox } = require('e2b')

Sandbox.connect(process.argv[2]).then(async (sandbox) => {
  assert.equal((await sandbox.commands.run('cat page')).stdout, 'over TLS twice')
})
