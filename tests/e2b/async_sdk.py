"""E2B's asynchronous Python SDK, unmodified."""

import asyncio
import unittest

import e2b
from e2b import AsyncSandbox, PtySize


class AsyncSdk(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        self.sandbox = await AsyncSandbox.create(timeout=900)

    async def asyncTearDown(self):
        self.assertTrue(await self.sandbox.kill())

    async def test_commands_files_terminals_and_a_reboot(self):
        sandbox = self.sandbox
        results = await asyncio.gather(*(sandbox.commands.run(f"echo {n}") for n in range(4)))
        self.assertEqual([each.stdout for each in results], ["0\n", "1\n", "2\n", "3\n"])

        events = asyncio.Queue()
        watch = await sandbox.files.watch_dir("/tmp", events.put_nowait)
        await sandbox.files.write("/tmp/note", "kept")
        self.assertEqual((await asyncio.wait_for(events.get(), 120)).name, "note")
        await watch.stop()

        screen = bytearray()
        terminal = await sandbox.pty.create(PtySize(rows=24, cols=80), screen.extend)
        await sandbox.pty.resize(terminal.pid, PtySize(rows=31, cols=101))
        await sandbox.pty.send_stdin(terminal.pid, b"stty size; exit\n")
        await terminal.wait()
        self.assertIn(b"31 101", screen)

        boot_id = "/proc/sys/kernel/random/boot_id"
        first_boot = await sandbox.files.read(boot_id)
        await sandbox.files.rename("/tmp/note", "note")
        sleeper = await sandbox.commands.run("sleep 999", background=True, timeout=0)
        self.assertTrue(await sandbox.pause(keep_memory=False))
        with self.assertRaises(e2b.SandboxNotRunningException):
            await sleeper.wait()
        self.assertFalse(await sandbox.pause())
        self.assertFalse(await sandbox.is_running())
        await sandbox.connect()
        self.assertEqual(await sandbox.files.read("note"), "kept")
        self.assertNotEqual(await sandbox.files.read(boot_id), first_boot)


unittest.main()
