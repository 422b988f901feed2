"""API keys on NATS, with the published client."""

import asyncio
import json
import os
import unittest
import urllib.request

import nats

SERVER = "nats://" + os.environ["NATS_URL"].rpartition("@")[2]


def rest(method, path, body=None, key=os.environ["BULKHEAD_API_KEY"]):
    request = urllib.request.Request(
        os.environ["BULKHEAD_URL"] + path,
        body and json.dumps(body).encode(),
        {"Authorization": f"Bearer {key}"},
        method=method,
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def spec(id):
    return json.dumps({"id": id, "command": ["echo", id]}).encode()


class Keys(unittest.IsolatedAsyncioTestCase):
    async def connect(self, tenant, role="runner"):
        key = rest("POST", "/v1/keys", {"tenant": tenant, "role": role})
        errors = asyncio.Queue()
        client = await nats.connect(
            SERVER,
            token=key["key"],
            inbox_prefix=f"_INBOX.{tenant}",
            error_cb=errors.put,
            allow_reconnect=False,
        )
        self.addAsyncCleanup(client.close)
        return key, client, errors

    async def refused(self, errors):
        self.assertIn("permissions violation", str(await asyncio.wait_for(errors.get(), 30)))

    async def run_job(self, client, tenant, id):
        result = await client.subscribe(f"bulkhead.results.{tenant}.{id}")
        await client.jetstream().publish(f"bulkhead.jobs.{tenant}", spec(id), timeout=30)
        self.assertEqual(
            json.loads((await result.next_msg(120)).data)["result"]["stdout"], id + "\n"
        )

    async def test_a_key_has_its_own_subjects_and_no_others(self):
        _, client, errors = await self.connect("acme")
        await self.run_job(client, "acme", "own")
        for subject in (
            ">",
            "bulkhead.results.*.*",
            "bulkhead.results.default.>",
            "bulkhead.jobs.*",
            "_INBOX.>",
            "_bulkhead.>",
            "$SYS.>",
        ):
            await client.subscribe(subject)
            await self.refused(errors)
        for subject in (
            "bulkhead.jobs.default",
            "bulkhead.results.acme.own",
            "_bulkhead.records.keys.x",
            "$JS.API.STREAM.NAMES",
            "$SYS.REQ.SERVER.PING",
        ):
            await client.publish(subject, b"{}")
            await self.refused(errors)

    async def test_an_acknowledgement_cannot_be_aimed_at_another_tenant(self):
        victim, listener, _ = await self.connect("victim")
        heard = await listener.subscribe("bulkhead.results.victim.x")
        _, client, _ = await self.connect("sly")
        targets = (
            f"_bulkhead.records.keys.{victim['id']}",
            "bulkhead.jobs.victim",
            "bulkhead.results.victim.x",
        )
        for reply in targets:
            await client.publish("bulkhead.jobs.sly", spec("aimed"), reply=reply)
        await self.run_job(client, "sly", "later")
        self.assertEqual(rest("GET", "/v1/jobs", key=victim["key"])["jobs"], [])
        self.assertEqual(heard.pending_msgs, 0)

    async def test_a_viewer_hears_results_and_submits_nothing(self):
        _, viewer, errors = await self.connect("acme", "viewer")
        results = await viewer.subscribe("bulkhead.results.acme.watched")
        await viewer.publish("bulkhead.jobs.acme", spec("denied"))
        await self.refused(errors)
        await self.run_job((await self.connect("acme"))[1], "acme", "watched")
        self.assertEqual(json.loads((await results.next_msg(30)).data)["id"], "watched")

    async def test_a_connection_ends_with_its_key_or_its_tenant(self):
        key, revoked, _ = await self.connect("acme")
        _, spared, _ = await self.connect("acme")
        _, suspended, _ = await self.connect("idle")
        rest("DELETE", f"/v1/keys/{key['id']}")
        rest("PATCH", "/v1/tenants/idle", {"suspended": True})
        async with asyncio.timeout(30):
            while revoked.is_connected or suspended.is_connected:
                await asyncio.sleep(0.05)
        await self.run_job(spared, "acme", "spared")
        for wrong in ({"token": key["key"]}, {"user": "bulkhead", "password": key["key"]}, {}):
            with self.assertRaisesRegex(nats.errors.Error, "Authorization Violation"):
                await nats.connect(SERVER, allow_reconnect=False, **wrong)


unittest.main()
