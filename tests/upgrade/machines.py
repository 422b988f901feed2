"""Has a release store whole machines, with its guest agent, and uses them with today's build."""

import os
import re

from clients import Rest
from installation import get
from records import EGRESS, SECRET, USE_SECRET, finish, signed_url, token_requests
from up import ADDRESS, wait_for

ON_GVISOR = os.environ.get("BULKHEAD_TEST_VMM") == "gvisor"

# What it prints depends on its memory, which nothing could rebuild from the disk.
_COUNTER = """import os, sys
name = os.urandom(8).hex()
for count, line in enumerate(sys.stdin, 1):
    os.write(1, f"{name} {count}\\n".encode())"""

_SHOUT = """#!/bin/sh
mkdir -p out/deep; tr a-z A-Z >out/deep/loud; echo done >&2; exit 3"""


class Sandbox:
    def __init__(self, rest, name):
        self.id = name
        self._rest = rest

    def __call__(self, method, route="", body=None):
        return self._rest(method, f"/v1/sandboxes/{self.id}{route}", body)

    def text(self, method, route, body=None):
        return self._rest.text(method, f"/v1/sandboxes/{self.id}{route}", body)

    def sh(self, code):
        return self.run("bash", code)

    def run(self, language, code):
        result = self("POST", "/exec", {"language": language, "code": code, "timeoutMs": 170_000})
        assert (result["outcome"], result["exitCode"]) == ("EXITED", 0), result
        return result["stdout"]

    def count(self):
        """The counter's name, and how many lines it has now been sent."""
        processes = self("GET", "/processes")["processes"]
        counter = next(each for each in processes if each["tag"] == "counter")
        route = f"/processes/{counter['id']}"
        self.text("POST", f"{route}/stdin", "\n")
        wait_for("a count", lambda: self("GET", route)["stdoutBytes"] > counter["stdoutBytes"])
        output = self.text("GET", f"{route}/output?follow=false")
        name, count = re.findall(r"([0-9a-f]{16}) (\d+)", output)[-1]
        return name, int(count)


def _furnish(rest, spec):
    made = rest("POST", "/v1/sandboxes", spec | {"snapshotIntervalMs": 0})
    sandbox = Sandbox(rest, made["id"])
    sandbox("POST", "/processes", {"command": ["python3", "-c", _COUNTER], "tag": "counter"})
    sandbox("POST", "/processes", {"command": ["python3", "-m", "http.server", "8000"]})
    sandbox.sh("echo first >note; until curl -s localhost:8000; do sleep 0.2; done")
    sandbox("POST", "/cells", {"language": "bash", "code": "fruit=plum"})
    name, _ = sandbox.count()
    snapshot = sandbox("POST", "/snapshots", {"name": "first"})["id"]
    sandbox.sh("echo second >note")
    sandbox.count()
    return made | {"counter": name, "first": snapshot}


def store(facts):
    acme = Rest(ADDRESS, facts["key"])
    facts["paused"] = _furnish(acme, {"idempotencyKey": "live", "egress": EGRESS})
    Sandbox(acme, facts["paused"]["id"])("POST", "/pause")
    facts["left running"] = _furnish(acme, {"template": "kit"})


def queue(facts):
    acme = Rest(ADDRESS, facts["key"])
    acme("POST", "/v1/jobs", {"id": "in-kit", "template": "kit", "command": ["cat", "/etc/kit"]})
    copy = {"snapshotId": facts["paused"]["first"], "command": ["cat", "note"]}
    acme("POST", "/v1/jobs", {"id": "in-snapshot", **copy})


class Machines:
    """Tests for a class that is also `Records`."""

    def copy_of_first(self):
        made = self.acme("POST", "/v1/sandboxes", {"snapshotId": self.facts["paused"]["first"]})
        sandbox = Sandbox(self.acme, made["id"])
        self.addCleanup(sandbox, "DELETE")
        return sandbox

    def test_a_paused_sandbox_goes_on_with_its_processes_tokens_and_network(self):
        old = self.facts["paused"]
        sandbox = Sandbox(self.acme, old["id"])
        for target, headers, header, token in token_requests(old):
            self.assertEqual(get(target, headers | {header: token}), (200, "second\n"), header)
        self.assertEqual(get(signed_url(old), {}), (200, "second\n"))
        self.assertEqual(sandbox.count(), (old["counter"], 3))
        cell = sandbox("POST", "/cells", {"language": "bash", "code": "echo $fruit"})
        self.assertIn("plum", str(cell))
        finish(self.acme, "jobs", {"id": "out-queued"})  # It uses the same origin.
        self.installation.origin.credentials.clear()
        self.assertEqual(sandbox.sh(USE_SECRET), "hello")
        self.assertEqual(self.installation.origin.credentials, [f"Bearer {SECRET}"])

        changes = sandbox("GET", f"/diff?snapshotId={old['first']}")["changes"]
        self.assertIn({"path": "/home/user/note", "kind": "MODIFIED"}, changes)
        sandbox("POST", "/rollback", {"snapshotId": old["first"]})
        self.assertEqual(sandbox.count(), (old["counter"], 2))
        self.assertEqual(sandbox.sh("cat note"), "first\n")

    def test_a_sandbox_that_was_left_running_comes_back_by_itself(self):
        old = self.facts["left running"]
        sandbox = Sandbox(self.acme, old["id"])
        wait_for("it to resume", lambda: sandbox("GET")["state"] == "RUNNING")
        self.assertEqual(sandbox.count(), (old["counter"], 3))
        self.assertEqual(sandbox.sh("cat note /etc/kit; echo $KIT"), "second\nbuilt\nset\n")

    def test_the_old_agent_serves_programs_files_and_terminals(self):
        sandbox = self.copy_of_first()
        self.assertEqual(sandbox.run("python", "print(6 * 7)"), "42\n")
        for code in ("console.log(require('os') && 42)", "import 'os'\nconsole.log(await 42)"):
            self.assertEqual(sandbox.run("javascript", code), "42\n")
        sandbox.text("PUT", "/files?path=new/file", "uploaded")
        sandbox("POST", "/files/move", {"from": "new/file", "to": "new/moved"})
        self.assertEqual(sandbox.text("GET", "/files?path=new/moved"), "uploaded")
        self.assertEqual(len(sandbox("GET", "/files/list?path=new")["entries"]), 1)
        spec = {"command": ["stty", "size"], "pty": {"columns": 99, "rows": 33}}
        terminal = sandbox("POST", "/processes", spec)["id"]
        self.assertIn("33 99", sandbox.text("GET", f"/processes/{terminal}/output"))

    def test_the_old_agent_runs_execs_with_files_input_and_timeouts(self):
        sandbox = self.copy_of_first()
        spec = {
            "command": ["./bin/shout"],
            "files": [{"path": "bin/shout", "text": _SHOUT, "executable": True}],
            "stdin": "hi",
            "collect": ["out/**"],
        }
        result = sandbox("POST", "/exec", spec)
        self.assertEqual((result["exitCode"], result["stderr"]), (3, "done\n"), result)
        files = [(each["path"], each["base64"]) for each in result["files"]]
        self.assertEqual(files, [("out/deep/loud", "SEk=")])
        self.assertEqual(sandbox("POST", "/exec", {"command": ["nosuch"]})["exitCode"], 127)

        slow = {"language": "bash", "code": "sleep 987 & wait", "timeoutMs": 1000}
        self.assertEqual(sandbox("POST", "/exec", slow)["outcome"], "TIMED_OUT")
        self.assertEqual(sandbox.sh("grep -ls '^sleep.98[7]' /proc/*/cmdline; true"), "")
        left = sandbox("GET", "/files/list?path=.")["entries"]
        self.assertEqual([each for each in left if ".bulkhead-" in each["path"]], [])

    def test_an_old_machine_gets_more_memory_but_keeps_its_disk(self):
        sandbox = self.copy_of_first()
        with self.assertRaisesRegex(Exception, "cannot grow"):
            sandbox("PATCH", "", {"diskMib": 4096})
        self.assertEqual(sandbox.count(), (self.facts["paused"]["counter"], 2))
        grown = sandbox("PATCH", "", {"memoryMib": 768, "reboot": True})
        self.assertEqual((grown["memoryMib"], grown["diskMib"]), (768, 2048))
        self.assertEqual(sandbox.sh("cat note"), "first\n")

    def test_an_old_machine_forks_pauses_and_boots_from_its_disk(self):
        sandbox = self.copy_of_first()
        fork = Sandbox(self.acme, sandbox("POST", "/fork", {"count": 1})["sandboxes"][0]["id"])
        self.addCleanup(fork, "DELETE")
        fork("POST", "/pause")
        self.assertEqual(fork.count(), (self.facts["paused"]["counter"], 2))
        sandbox("POST", "/pause")
        sandbox("POST", "/resume", {"diskOnly": True})
        self.assertEqual(sandbox.sh("cat note"), "first\n")

    def test_queued_jobs_run_in_a_built_template_and_in_a_snapshot(self):
        for job, output in {"in-kit": "built\n", "in-snapshot": "first\n"}.items():
            result = finish(self.acme, "jobs", {"id": job})["result"]
            self.assertEqual(result["stdout"], output, result)

    def test_a_template_that_is_built_on_an_old_one_needs_no_microvm(self):
        spec = {"dockerfile": "FROM kit\nRUN echo again >>/etc/kit"}
        build = finish(self.acme, "builds", self.acme("POST", "/v1/templates/newer/builds", spec))
        self.assertEqual(build["state"], "SUCCEEDED", build)
        for template, output in {"kit": "built\n", "newer": "built\nagain\n"}.items():
            job = {"template": template, "command": ["cat", "/etc/kit"]}
            result = finish(self.acme, "jobs", self.acme("POST", "/v1/jobs", job))["result"]
            self.assertEqual(result["stdout"], output, result)
            self.assertEqual(result["vmm"] == "gvisor", ON_GVISOR and template == "newer")
