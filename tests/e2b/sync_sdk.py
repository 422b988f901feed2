"""E2B's synchronous Python SDK, unmodified."""

import io
import json
import os
import unittest

import e2b
from e2b import FilesystemEventType, FileType, Sandbox, SandboxQuery, SandboxState
from plain_http import control, envd_headers, eventually, fetch

# Answers each request with the request's own head.
ECHO_SERVER = r"""
use IO::Socket::INET;
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8000", Listen => 8) or die;
while (my $client = $server->accept) {
    local $/ = "\r\n\r\n";
    print $client "HTTP/1.0 200 OK\r\n\r\n", scalar <$client>;
}
"""


def serve_echo(sandbox, headers=None):
    """Returns the server's first answer."""
    sandbox.files.write("echo.pl", ECHO_SERVER)
    sandbox.commands.run("perl echo.pl", background=True, timeout=0)
    headers = {"Host": sandbox.get_host(8000), **(headers or {})}
    return eventually(lambda: (got := fetch("GET", "/a?b", headers))[0] == 200 and got[1]).decode()


class OneSandbox(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.metadata = {"a b&=%": "é&=%+"}
        cls.sandbox = Sandbox.create(timeout=900, envs={"A": "1", "B": "2"}, metadata=cls.metadata)
        cls.addClassCleanup(cls.sandbox.kill)
        cls.files, cls.commands = cls.sandbox.files, cls.sandbox.commands

    def test_commands_have_their_variables_user_and_folder(self):
        script = "echo $A $B $E2B_SANDBOX $E2B_SANDBOX_ID $(id -un) $PWD; cat; (echo late >&2) &"
        result = self.commands.run(script, envs={"B": "3"})
        self.assertEqual(result.stdout, f"1 3 true {self.sandbox.sandbox_id} user /home/user\n")
        self.assertEqual(result.stderr, "late\n")
        self.assertEqual(self.commands.run("echo $UID $PWD", user="root").stdout, "0 /root\n")

    def test_commands_fail_in_the_sdks_terms(self):
        with self.assertRaises(e2b.CommandExitException) as caught:
            self.commands.run("exit 3")
        self.assertEqual((caught.exception.exit_code, caught.exception.error), (3, "exit status 3"))
        self.assertRaises(e2b.AuthenticationException, self.commands.run, "true", user="nobody2")
        self.assertRaises(e2b.InvalidArgumentException, self.commands.run, "true", cwd="/missing")
        self.assertRaises(e2b.TimeoutException, self.commands.run, "sleep 999", timeout=0.5)
        eventually(lambda: all("sleep 999" not in each.args for each in self.commands.list()))

    def test_a_background_command_is_listed_fed_rejoined_and_killed(self):
        handle = self.commands.run("cat", background=True, stdin=True, envs={"C": "4"})
        listed = next(each for each in self.commands.list() if each.pid == handle.pid)
        self.assertEqual((listed.args[-1], listed.envs), ("cat", {"C": "4"}))
        handle.disconnect()
        again = self.commands.connect(handle.pid)
        text = "é" * 300_000
        self.commands.send_stdin(handle.pid, text)
        self.commands.close_stdin(handle.pid)
        self.assertEqual(again.wait().stdout, text)
        self.assertFalse(self.commands.kill(handle.pid))

    def test_files_keep_their_bytes_names_owners_and_metadata(self):
        data = os.urandom(1 << 20) + b"\r\n--"
        for options in ({}, {"gzip": True}):
            self.files.write("deep/er/data", io.BytesIO(data), metadata={"k": "v"}, **options)
            self.assertEqual(self.files.read("~/deep/er/data", format="bytes"), data)
        info = self.files.get_info("deep/er/data")
        self.assertEqual((info.size, info.owner, info.metadata), (len(data), "user", {"k": "v"}))
        names = ['deep/q"; $(x) é', "deep/back\\slash"]
        written = self.files.write_files([{"path": name, "data": name} for name in names])
        self.assertEqual([each.path for each in written], [f"/home/user/{n}" for n in names])
        self.assertEqual(self.files.read(names[0]), names[0])
        self.assertEqual(len(self.files.list("deep")), 3)
        self.assertEqual(self.files.list("deep", depth=2)[2].name, "data")

    def test_files_are_used_with_roots_rights_but_belong_to_the_user(self):
        self.files.write("/etc/new/mine", "x")
        self.assertEqual(self.files.get_info("/etc/new").owner, "user")
        self.assertEqual(self.files.write("his", "x", user="root").path, "/root/his")
        self.assertEqual(self.files.rename("/root/his", "taken").owner, "root")
        self.assertEqual((self.files.make_dir("d/e"), self.files.make_dir("d/e")), (True, False))
        self.files.remove("d")
        self.files.remove("d")
        self.assertFalse(self.files.exists("d"))
        self.assertRaises(e2b.FileNotFoundException, self.files.read, "d")
        self.assertRaises(e2b.InvalidArgumentException, self.files.write, "/tmp", "x")
        self.assertRaises(e2b.AuthenticationException, self.files.read, "x", user="nobody2")

    def test_a_full_disk_is_said_to_be(self):
        mount = "import ctypes; ctypes.CDLL(None).mount(b'', b'/small', b'tmpfs', 0, b'size=8k')"
        self.commands.run(f'mkdir /small && python3 -Sc "{mount}"', user="root")
        self.assertRaises(e2b.NotEnoughSpaceException, self.files.write, "/small/x", "x" * 100_000)

    def test_a_watcher_is_polled(self):
        self.files.make_dir("watched")
        watcher = self.files.watch_dir("watched", recursive=True, include_entry=True)
        self.files.write("watched/a", "1")
        self.files.write("watched/a", "2")
        self.files.rename("watched/a", "watched/b")
        events = []
        eventually(lambda: events.extend(watcher.get_new_events()) or len(events) >= 5)
        watcher.stop()
        self.assertEqual(
            [f"{each.type.value} {each.name}" for each in events],
            ["create a", "write a", "write a", "rename a", "create b"],
        )
        self.assertEqual(events[-1].type, FilesystemEventType.CREATE)
        self.assertEqual(events[-1].entry.type, FileType.FILE)

    def test_a_signed_url_opens_only_what_was_signed(self):
        upload = self.sandbox.upload_url("signed", use_signature_expiration=600)
        self.assertEqual(fetch("POST", upload[upload.index("/files") :], body="0123456")[0], 200)
        url = self.sandbox.download_url("signed")
        url = url[url.index("/files") :]
        self.assertEqual(fetch("GET", url), (200, b"0123456"))
        self.assertEqual(fetch("GET", url, {"Range": "bytes=2-4"}), (206, b"234"))
        self.assertEqual(fetch("POST", url, body="x")[0], 401)
        self.assertEqual(fetch("GET", url.replace("signed", "other"))[0], 401)
        self.assertEqual(fetch("GET", url + "&username=root")[0], 401)
        expired = self.sandbox.download_url("signed", use_signature_expiration=-10)
        self.assertIn(b"already expired", fetch("GET", expired[expired.index("/files") :])[1])

    def test_ports_are_reached_by_host_or_by_header(self):
        host = self.sandbox.get_host(8000)
        self.assertIn(
            f"GET /a?b HTTP/1.1\r\nHost: {host}\r\n",
            serve_echo(self.sandbox).replace("Accept-Encoding: identity\r\n", ""),
        )
        headers = {**envd_headers(self.sandbox.sandbox_id), "E2b-Sandbox-Port": "8000"}
        headers["X-API-Key"] = os.environ["E2B_API_KEY"]
        status, echo = fetch("GET", "/v1/jobs", headers)
        self.assertNotIn(b"e2b_", echo)
        self.assertEqual(status, 200)
        self.assertNotIn(headers["X-Access-Token"].encode(), echo)
        status, text = fetch("GET", "/", {"Host": self.sandbox.get_host(8001)})
        self.assertEqual((status, b"port is not open" in text), (502, True))
        self.assertIn(b"was not found", fetch("GET", "/", {"Host": "80-nosuch.localhost"})[1])

    def test_it_is_described_listed_and_measured(self):
        info = self.sandbox.get_info()
        self.assertEqual((info.template_id, info.metadata), ("base", self.metadata))
        found = Sandbox.list(SandboxQuery(metadata=self.metadata)).next_items()
        self.assertEqual([each.sandbox_id for each in found], [info.sandbox_id])
        metric = self.sandbox.get_metrics()[-1]
        self.assertTrue(0 < metric.mem_used < metric.mem_total <= info.memory_mb << 20)
        self.assertTrue(0 < metric.disk_used < metric.disk_total)
        latest = control("GET", f"/sandboxes/metrics?sandbox_ids={info.sandbox_id},nosuch")[1]
        self.assertEqual(list(latest["sandboxes"]), [info.sandbox_id])

    def test_logs_tell_of_its_processes(self):
        self.commands.run("true for the log")
        path = f"/sandboxes/{self.sandbox.sandbox_id}/logs"
        self.assertIn("true for the log", json.dumps(control("GET", path)[1]["logEntries"]))
        last = control("GET", f"/v2{path}?direction=backward&limit=1&search=started")[1]["logs"]
        self.assertEqual([each["message"][-16:] for each in last], ["true for the log"])


class Lifecycle(unittest.TestCase):
    def create(self, *template, **options):
        sandbox = Sandbox.create(*template, **options)
        self.addCleanup(sandbox.kill)
        return sandbox

    def test_it_pauses_on_timeout_and_traffic_with_its_token_wakes_it(self):
        sandbox = self.create(
            lifecycle={"on_timeout": "pause", "auto_resume": True},
            network={"allow_public_traffic": False, "mask_request_host": "inner:${PORT}"},
        )
        token = {"E2B-Traffic-Access-Token": sandbox.traffic_access_token}
        echo = serve_echo(sandbox, token)
        self.assertIn("\r\nHost: inner:8000\r\n", echo)
        self.assertNotIn(sandbox.traffic_access_token, echo)
        sandbox.set_timeout(1)
        eventually(lambda: sandbox.get_info().state == SandboxState.PAUSED)
        paused_at = sandbox.get_info().end_at
        host = {"Host": sandbox.get_host(8000)}
        self.assertEqual(fetch("GET", "/", host)[0], 403)
        self.assertEqual(sandbox.get_info().state, SandboxState.PAUSED)
        self.assertEqual(fetch("GET", "/", {**host, **token})[0], 200)
        self.assertGreaterEqual((sandbox.get_info().end_at - paused_at).total_seconds(), 300)

    def test_a_snapshot_is_a_template_by_id_and_by_name(self):
        sandbox = self.create()
        sandbox.files.write("state", "kept")
        snapshot = sandbox.create_snapshot(name="golden")
        self.assertEqual(sandbox.list_snapshots().next_items()[0].snapshot_id, snapshot.snapshot_id)
        sandbox.set_timeout(1)
        eventually(lambda: not sandbox.is_running())
        self.assertFalse(sandbox.kill())
        self.assertRaises(e2b.SandboxNotFoundException, sandbox.connect)
        self.assertRaises(e2b.SandboxNotRunningException, sandbox.commands.run, "true")
        for template in (snapshot.snapshot_id, "golden"):
            self.assertEqual(self.create(template).files.read("state"), "kept")
        self.assertTrue(Sandbox.delete_snapshot(snapshot.snapshot_id))
        self.assertFalse(Sandbox.delete_snapshot(snapshot.snapshot_id))

    def test_the_older_routes_and_an_idempotency_key(self):
        body = {"templateID": "base", "secure": True, "timeout": 60}
        status, handle = control("POST", "/sandboxes", body, Idempotency_Key="k")
        self.assertEqual(status, 201)
        self.assertEqual(control("POST", "/sandboxes", body, Idempotency_Key="k")[1], handle)
        path = f"/sandboxes/{handle['sandboxID']}"
        self.assertIn(handle["sandboxID"], json.dumps(control("GET", "/sandboxes")[1]))
        before = control("GET", path)[1]["endAt"]
        self.assertEqual(control("POST", path + "/connect", {"timeout": 1})[0], 200)
        self.assertEqual(control("GET", path)[1]["endAt"], before)
        self.assertEqual(control("POST", path + "/refreshes", {"duration": 600})[0], 204)
        self.assertGreater(control("GET", path)[1]["endAt"], before)
        self.assertEqual(control("POST", path + "/resume", {})[0], 409)
        self.assertEqual(control("DELETE", path)[0], 204)

    def test_a_volume_is_written_with_and_without_a_sandbox(self):
        volume = e2b.Volume.create("python")
        self.assertEqual(volume.write_file("/é/a", "one", uid=7, mode=0o604).size, 3)
        self.assertEqual(volume.make_dir("/x/y", force=True).path, "/x/y")
        self.assertEqual(volume.update_metadata("/é/a", gid=8).uid, 7)
        self.assertEqual([each.name for each in volume.list("/", depth=2)], ["x", "y", "é", "a"])
        with self.assertRaisesRegex(Exception, "exists already"):
            volume.write_file("/é/a", "two", force=False)
        with self.assertRaises(e2b.NotFoundException):
            volume.make_dir("/no/parent")

        with Sandbox.create(volume_mounts={"/data": volume}) as sandbox:
            self.assertEqual(
                sandbox.get_info().volume_mounts, [{"name": "python", "path": "/data"}]
            )
            seen = sandbox.commands.run("stat -c '%u:%g %a' /data/é/a; echo two > /data/b").stdout
            self.assertEqual(seen, "7:8 604\n")
            self.assertEqual(volume.read_file("/b"), "two\n")
            sandbox.files.write("/data/c", "three")
        again = e2b.Volume.connect(volume.volume_id)
        self.assertEqual(again.read_file("/c", format="bytes"), b"three")
        again.remove("/é")
        self.assertFalse(volume.exists("/é/a"))
        self.assertIn("python", [each.name for each in e2b.Volume.list()])
        self.assertTrue(e2b.Volume.destroy(volume.volume_id))
        self.assertFalse(e2b.Volume.destroy(volume.volume_id))

    def test_what_is_not_supported_is_refused(self):
        for options in (
            {"mcp": {"arxiv": {}}},
            {"network": {"egress_proxy": {"address": "proxy.test:1080"}}},
        ):
            with self.assertRaisesRegex(e2b.SandboxException, "Bulkhead does not support"):
                Sandbox.create(**options)
        for body, complaint in (
            ({"iam": {"tokens": {"a": {"audience": "b", "tokenType": "c"}}}}, "IAM"),
            ({"cpuCount": 99}, "from 1 to 32"),
            ({"timeout": 10**9}, "30 days"),
            ({"optionOfTomorrow": 1}, "unknown field"),
            ({"templateID": "nosuch"}, "nosuch"),
        ):
            self.assertIn(complaint, control("POST", "/v2/sandboxes", body)[1]["message"])


unittest.main()
