"""The official MCP client, over standard input and over HTTP, with and without a handshake."""

import asyncio
import base64
import json
import os
import subprocess
import threading
import unittest
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import native
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

EXAMPLE = json.loads((Path(__file__).parents[2] / "examples/mcp.json").read_text())
FETCH = "curl -sf -m 30 http://{}.example.test:8080/ || echo refused"


def over_stdio(*arguments, mode="auto"):
    server = StdioServerParameters(
        command="bulkhead", args=["mcp", *arguments], env=dict(os.environ)
    )
    return Client(server, mode=mode)


@asynccontextmanager
async def over_http(mode="auto"):
    headers = {"Authorization": native.http.headers["Authorization"]}
    async with httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http:
        transport = streamable_http_client(os.environ["BULKHEAD_URL"] + "/mcp", http_client=http)
        async with Client(transport, mode=mode) as client:
            yield client


def rpc(method, number=None, **params):
    message = {"jsonrpc": "2.0", "method": method, "params": params}
    return message if number is None else {**message, "id": number}


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content or result.content[0].text


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result.content
    return result.content[0].text


class Origin(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"reached")

    def log_message(self, *_):
        pass


def setUpModule():
    global kept
    origin = ThreadingHTTPServer(("127.0.0.1", 8080), Origin)
    threading.Thread(target=origin.serve_forever, daemon=True).start()

    async def create():
        async with over_http() as client:
            return await use(client, "create_sandbox", name="shared")

    kept = asyncio.run(create())
    unittest.addModuleCleanup(native.Sandbox(kept["sandbox_id"]).delete)


class Transports(unittest.IsolatedAsyncioTestCase):
    def each_client(self):
        for mode, version in (("auto", "2026-07-28"), ("legacy", "2025-11-25")):
            yield over_stdio(mode=mode), version
            yield over_http(mode=mode), version

    async def test_each_lists_tools_runs_code_and_cancels_it(self):
        sandbox = native.Sandbox(kept["sandbox_id"])
        for turn, (connection, version) in enumerate(self.each_client()):
            async with connection as client:
                self.assertEqual(client.protocol_version, version)
                self.assertEqual(len((await client.list_tools()).tools), 9)
                with self.assertRaisesRegex(MCPError, "unknown tool"):
                    await client.call_tool("no such tool", {})

                code = f"turn = {turn}; open('/tmp/turn-{turn}', 'w')\nwhile True: pass"
                spin = asyncio.create_task(
                    use(client, "run_code", code=code, timeout_seconds=3600, **kept)
                )
                listing = {"path": "/tmp", **kept}
                while f"turn-{turn}" not in await use(client, "read_file", **listing):
                    await asyncio.sleep(0.05)
                spin.cancel()
                await asyncio.to_thread(native.eventually, lambda: not sandbox.is_busy())
                self.assertEqual(
                    await use(client, "run_code", code="turn", **kept), f"[result]\n{turn}\n"
                )

    async def test_the_example_configuration_runs_code_and_leaves_no_sandbox(self):
        before = native.call("GET", "/v1/sandboxes")["sandboxes"]
        server = StdioServerParameters(**EXAMPLE["mcpServers"]["bulkhead"], env=dict(os.environ))
        async with Client(server) as client:
            self.assertIn("can reach only api.example.com", client.instructions)
            code = "import os; print(6 * 7, os.path.exists(os.environ['SSL_CERT_FILE']))"
            self.assertEqual(await use(client, "run_code", code=code), "42 True\n")
        self.assertEqual(len(native.call("GET", "/v1/sandboxes")["sandboxes"]), len(before))

    def test_stdio_answers_all_that_it_was_sent_even_nonsense(self):
        lines = 'nonsense\n\n[]\r\n{"jsonrpc":"2.0","id":"é","method":"ping"}\r\n'
        done = subprocess.run(["bulkhead", "mcp"], input=lines, capture_output=True, text=True)
        first, second, third = map(json.loads, done.stdout.splitlines())
        self.assertEqual((first["error"]["code"], second["error"]["code"]), (-32700, -32600))
        self.assertNotIn("id", first)
        self.assertEqual(third, {"jsonrpc": "2.0", "id": "é", "result": {}})

    def test_batches_are_served_under_their_revision_alone(self):
        batch = [
            rpc("tools/call", 1, name="run_code", arguments={"code": "print(6 * 7)", **kept}),
            rpc("notifications/initialized"),
            rpc("ping", 2),
            rpc("prompts/list", 3),
        ]

        def check(responses):
            by_id = {each["id"]: each for each in responses}
            self.assertEqual(by_id[1]["result"]["content"][0]["text"], "42\n")
            self.assertEqual((by_id[2]["result"], by_id[3]["error"]["code"]), ({}, -32601))
            self.assertEqual(len(responses), 3)

        def after_handshake(version):
            messages = [rpc("initialize", 0, protocolVersion=version), batch]
            lines = "".join(json.dumps(each) + "\n" for each in messages)
            done = subprocess.run(["bulkhead", "mcp"], input=lines, capture_output=True, text=True)
            answers = map(json.loads, done.stdout.splitlines())
            return next(each for each in answers if "result" not in each)

        check(after_handshake("2025-03-26"))
        self.assertEqual(after_handshake("2025-06-18")["error"]["code"], -32600)
        events = native.http.post("/mcp", json=batch).text.splitlines()
        check([json.loads(line[5:]) for line in events if line.startswith("data:")])
        self.assertEqual(native.http.post("/mcp", json=batch[1:2]).status_code, 202)
        later = native.http.post("/mcp", json=batch, headers={"MCP-Protocol-Version": "2025-06-18"})
        self.assertEqual((later.status_code, set(later.json())), (400, {"jsonrpc", "error"}))

    def test_after_a_handshake_a_lost_connection_does_not_cancel_a_call(self):
        sandbox = native.Sandbox(kept["sandbox_id"])
        session = native.http.post("/mcp", json=rpc("initialize", 0)).headers["Mcp-Session-Id"]
        code = "touch begun; until [ -e go ]; do sleep 0.1; done; touch ended"
        call = rpc(
            "tools/call", 1, name="run_code", arguments={"code": code, "language": "bash", **kept}
        )

        def exists(name):
            path = f"/v1/sandboxes/{sandbox.id}/files/stat?path={name}"
            return native.http.get(path).is_success

        with native.http.stream("POST", "/mcp", json=call, headers={"Mcp-Session-Id": session}):
            native.eventually(lambda: exists("begun"))
        native.http.put(f"/v1/sandboxes/{sandbox.id}/files?path=go")
        native.eventually(lambda: exists("ended"))

    def test_stdio_does_not_start_with_a_bad_policy(self):
        done = subprocess.run(
            ["bulkhead", "mcp", "--policy", "none"], input=b"", capture_output=True
        )
        self.assertEqual((done.returncode, done.stdout), (1, b""))
        self.assertIn(b'"none"', done.stderr)

    def test_http_wants_a_key_and_no_foreign_origin(self):
        def status(**headers):
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            return native.http.post("/mcp", json=ping, headers=headers).status_code

        self.assertEqual(status(Origin="http://localhost:6274"), 200)
        self.assertEqual(status(Origin="http://localhost.example.com"), 403)
        self.assertEqual(status(Authorization="Bearer wrong"), 401)
        self.assertEqual(native.http.get("/mcp").status_code, 405)


class Tools(unittest.IsolatedAsyncioTestCase):
    async def test_plots_are_images_and_long_output_keeps_both_ends(self):
        async with over_http() as client:
            code = """
                import matplotlib.pyplot as plt
                print(*range(100_000), sep="\\n"); plt.plot([1, 2]); plt.show(); 1 / 0
            """
            result = await client.call_tool("run_code", {"code": code, **kept})
        text, image = result.content
        self.assertTrue(result.is_error)
        self.assertLess(len(text.text), 30_000)
        self.assertRegex(
            text.text, r"(?s)^0\n1\n.*bytes left out.*\n99999\n\[error\].*ZeroDivision"
        )
        self.assertEqual(image.mime_type, "image/png")
        self.assertTrue(base64.b64decode(image.data).startswith(b"\x89PNG"))

    async def test_reads_and_writes_files(self):
        async with over_stdio() as client:
            await use(client, "write_file", path="a b/é.txt", content="€" * 9000, **kept)
            first = await client.call_tool("read_file", {"path": "a b/é.txt", **kept})
            self.assertEqual(
                [part.text for part in first.content],
                ["€" * 8000, "[The file goes on at offset 24000.]"],
            )
            rest = await use(client, "read_file", path="a b/é.txt", offset=24000, **kept)
            self.assertEqual(rest, "€" * 1000)
            self.assertEqual(
                await use(client, "read_file", path="a b", **kept), "é.txt (27000 bytes)\n"
            )
            self.assertIn("bash (", await use(client, "read_file", path="/bin", **kept))

            binary = {"path": "raw", "encoding": "base64", **kept}
            await use(client, "write_file", content="AP8=", **binary)
            self.assertEqual(await use(client, "read_file", **binary), "AP8=")
            self.assertIn("binary", await refusal(client, "read_file", path="raw", **kept))
            code = "from PIL import Image; Image.new('L', (2, 2)).save('dot.png')"
            shown = await client.call_tool("run_code", {"code": code, **kept})
            self.assertEqual(shown.content[0].mime_type, "image/png")
            picture = await client.call_tool("read_file", {"path": "dot.png", **kept})
            self.assertEqual(picture.content[0].mime_type, "image/png")

    async def test_snapshots_forks_and_rolls_back(self):
        async with over_stdio() as client:
            await use(client, "run_code", code="stage = 1", **kept)
            snapshot = await use(client, "snapshot_sandbox", name="one", **kept)
            await use(client, "run_code", code="stage = 2", **kept)
            (fork,) = (await use(client, "fork_sandbox", **kept))["sandbox_ids"]
            await use(client, "rollback_sandbox", **snapshot, **kept)
            self.assertEqual(await use(client, "run_code", code="print(stage)", **kept), "1\n")
            self.assertEqual(
                await use(client, "run_code", code="print(stage)", sandbox_id=fork), "2\n"
            )
            await use(client, "delete_sandbox", sandbox_id=fork)
            (listed,) = (await use(client, "list_sandboxes"))["sandboxes"]
            self.assertEqual(
                (listed["name"], listed["snapshots"]), ("shared", [{**snapshot, "name": "one"}])
            )

    async def test_bad_arguments_are_explained_to_the_model(self):
        async with over_http() as client:
            for arguments, reason in (
                ({}, 'needs the argument "code"'),
                ({"code": 1}, "must be a string"),
                ({"code": "1", "language": "r"}, "must be one of"),
                ({"code": "1", "timeout_seconds": -1}, "above 0"),
                ({"code": "1", "sandbox_id": "../x"}, "there is no sandbox"),
                ({"code": "1", "egress": {"publicInternet": True}}, 'unknown argument "egress"'),
            ):
                self.assertIn(reason, await refusal(client, "run_code", **arguments))


class Policy(unittest.IsolatedAsyncioTestCase):
    async def reach(self, client, **sandbox):
        code = "; echo; ".join(FETCH.format(name) for name in ("files", "api"))
        return (await use(client, "run_code", code=code, language="bash", **sandbox)).split()

    async def test_is_the_operators_or_that_of_whoever_starts_the_command(self):
        async with over_http() as client:
            self.assertEqual(await self.reach(client, **kept), ["reached", "refused"])
        async with over_stdio("--allow", "api.example.test:8080") as client:
            self.assertEqual(await self.reach(client), ["refused", "reached"])
            self.assertIn("another egress policy", await refusal(client, "fork_sandbox", **kept))
            self.assertEqual(await use(client, "list_sandboxes"), {"sandboxes": []})

    async def test_is_not_escaped_through_a_sandbox_that_others_made(self):
        wide = native.Sandbox(egress={"publicInternet": True}, metadata={"createdBy": "mcp"})
        self.addCleanup(wide.delete)
        snapshot = wide.call("POST", "/snapshots", {})["id"]
        async with over_http() as client:
            reason = await refusal(client, "run_code", code="1", sandbox_id=wide.id)
            self.assertIn("another egress policy", reason)
            reason = await refusal(client, "rollback_sandbox", snapshot_id=snapshot, **kept)
            self.assertIn("not of one of these tools' sandboxes", reason)


unittest.main()
