"""A release's own examples and command line, run against today's build."""

import json
import os
import subprocess

from installation import succeed
from up import wait_for


class Programs:
    """Tests for a class that has `installation`, `today`, `release` and its `examples`."""

    def environment(self):
        path = f"{self.release / 'build'}:{os.environ['PATH']}"
        return os.environ | self.installation.variables | {"PATH": path}

    def old(self, *arguments, input=""):
        folder = self.installation.folder
        return succeed("bulkhead", *arguments, input=input, env=self.environment(), cwd=folder)

    def test_example_hello(self):
        self.assertIn("Hello from a microVM", self.old("run", self.examples / "hello.py"))

    def test_example_batch(self):
        lines = self.old("submit", "--batch", self.examples / "jobs.jsonl", "--wait").splitlines()
        outputs = sorted(json.loads(line)["result"]["stdout"][:5] for line in lines)
        self.assertEqual(outputs, ["2\n", "HELLO", "Linux"])

    def test_example_plot(self):
        plot, folder = self.examples / "plot", self.installation.folder
        (folder / "rain.csv").write_text((plot / "rain.csv").read_text())
        options = ["--template", "data", "--file", "rain.csv", "--collect", "*.png"]
        self.assertIn("The wettest is Bergen", self.old("run", plot / "plot.py", *options))
        self.assertEqual((folder / "rain.png").read_bytes()[:4], b"\x89PNG")

    def test_example_e2b_program(self):
        output = self.installation.python(self.examples / "e2b_program.py")
        self.assertRegex(output, "(?s)^3 fish.*after a pause: red fish blue fish old fish")

    def test_example_try_three_fixes(self):
        output = self.installation.python(self.examples / "try_three_fixes.py")
        self.assertIn("kept 'average two'", output)
        self.old("sandbox", "delete", output.split()[-1])

    def test_example_fire_and_forget(self):
        jobs = self.installation.python(self.examples / "fire_and_forget.py").split()
        wait_for("the jobs to be taken in", lambda: all(job in self.old("jobs") for job in jobs))
        outputs = [int(self.old("result", job)) for job in jobs]
        self.assertEqual(outputs, [2**10, 2**20, 2**30])

    def test_example_mcp(self):
        server = json.loads((self.examples / "mcp.json").read_text())["mcpServers"]["bulkhead"]
        call = {"name": "run_code", "arguments": {"code": "print(6 * 7)"}}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        argv, pipe = [server["command"], *server["args"]], subprocess.PIPE
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, env=self.environment()) as mcp:
            mcp.stdin.write(json.dumps(request).encode() + b"\n")
            mcp.stdin.flush()
            reply = json.loads(mcp.stdout.readline())
        self.assertEqual(reply["result"]["content"][0]["text"].strip(), "42", reply)

    def test_example_config(self):
        report = succeed(self.today, "doctor", "--config", self.examples / "bulkhead.toml")
        self.assertIn("of 1024 MiB each", report)

    def test_command_line_for_jobs_keys_and_secrets(self):
        self.assertEqual(self.old("run", "--stdin", "-", "--exec", "--", "cat", input="é"), "é")
        job = self.old("submit", "--exec", "--", "sleep", "600").strip()
        self.old("cancel", job)
        self.assertIn("worker-1", self.old("status"))
        self.assertIn("acme", self.old("key", "list"))
        self.assertIn("base", self.old("template", "list"))
        self.old("secret", "set", "own", "--host", "api.example.test", input="not-a-real-secret")
        curl = ["--exec", "--", "curl", "-sSd", "hello", "https://api.example.test/own"]
        self.assertEqual(self.old("run", "--secret", "own", *curl), "hello")
        wait_for("the audit event", lambda: "/own" in self.old("audit"))

    def test_command_line_for_sandboxes(self):
        def sandbox(*arguments):
            return self.old("sandbox", *arguments).strip()

        made = sandbox("create", "--metadata", "task=refactor")
        sandbox("cp", self.examples / "hello.py", f"{made}:")
        before = sandbox("snapshot", made, "--name", "before")
        sandbox("exec", made, "--", "rm", "hello.py")
        self.assertIn("hello.py", sandbox("diff", made, before))
        sandbox("rollback", made, before)
        self.assertIn("before", sandbox("history", made))
        sandbox("update", made, "--allow", "api.example.test")
        fork = sandbox("fork", made)
        sandbox("pause", fork)
        self.assertIn("Hello", sandbox("exec", fork, "--", "python3", "hello.py"))
        for each in (made, fork):
            self.assertIn(each, sandbox("list"))
            sandbox("delete", each)
