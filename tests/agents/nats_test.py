"""The official NATS client for Python."""

import json
import os
import unittest

import nats


class Results(unittest.IsolatedAsyncioTestCase):
    async def submit(self, spec):
        connection = await nats.connect(os.environ["NATS_URL"])
        self.addAsyncCleanup(connection.close)
        results = await connection.subscribe(f"bulkhead.results.default.{spec['id']}")
        await connection.jetstream().publish("bulkhead.jobs.default", json.dumps(spec).encode())
        return json.loads((await results.next_msg(timeout=120)).data)["result"]

    async def test_come_to_a_subscriber(self):
        result = await self.submit({"id": "echo", "command": ["cat"], "stdin": "hi"})
        self.assertEqual((result["outcome"], result["stdout"]), ("EXITED", "hi"))

    async def test_say_why_a_spec_is_rejected(self):
        result = await self.submit({"id": "bad", "language": "cobol", "code": ""})
        self.assertEqual(result["outcome"], "REJECTED")
        self.assertIn("cobol", result["error"])


unittest.main()
