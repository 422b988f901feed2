"""The code interpreter, over REST and from the command line."""

import base64
import json
import subprocess
import tempfile
import unittest
from contextlib import contextmanager
from pathlib import Path

import native
from native import Refused, Sandbox

TABLE = "application/vnd.bulkhead.table+json"
CHART = "application/vnd.bulkhead.chart+json"


def setUpModule():
    global data, base
    data = Sandbox(template="data", env={"COLOUR": "green"}, snapshotIntervalMs=0)
    base = Sandbox(env={"COLOUR": "green"}, snapshotIntervalMs=0)
    unittest.addModuleCleanup(data.delete)
    unittest.addModuleCleanup(base.delete)


@contextmanager
def started(sandbox, code, **cell):
    """The events of a cell, from after the first that it prints."""
    body = {"code": code, **cell}
    with native.http.stream("POST", f"{sandbox.path}/cells?stream=true", json=body) as reply:
        events = native.events(reply.iter_lines())
        next(event for _, event in events if "stdout" in event)
        yield events


def interrupted(sandbox, code, language):
    with started(sandbox, code, language=language) as events:
        sandbox.call("POST", f"/contexts/{language}/interrupt")
        rest = list(events)
    assert rest[-1] == ("end", {})
    return next(event["error"] for _, event in rest if "error" in event)


class Python(unittest.TestCase):
    def test_keeps_state_and_gives_the_last_value(self):
        first = data.run("import sys; n = 20; print('out é'); print('err', file=sys.stderr)")
        self.assertEqual(
            (first["stdout"], first["stderr"], first["text"]), ("out é\n", "err\n", "")
        )
        second = data.run("\ufeffn += 1\r\nn * 2\r\n")
        self.assertEqual((second["text"], second["count"]), ("42", first["count"] + 1))

    def test_errors_have_a_name_a_value_and_a_traceback(self):
        error = data.run("def divide():\n    return 1 / 0\ndivide()")["error"]
        self.assertEqual((error["name"], error["value"]), ("ZeroDivisionError", "division by zero"))
        self.assertIn("return 1 / 0", error["traceback"])
        self.assertNotIn("\x1b", error["traceback"])
        self.assertEqual(data.run("x = (")["error"]["name"], "SyntaxError")
        self.assertEqual(data.run("input()")["error"]["name"], "EOFError")
        self.assertEqual(data.run("raise SystemExit(3)")["error"]["value"], "3")

    def test_awaits_at_the_top_level(self):
        self.assertEqual(data.value("import asyncio\nawait asyncio.sleep(0, 'woke')"), "'woke'")

    def test_runs_shell_lines(self):
        self.assertEqual(data.run("word = 'hi'\n!echo {word}; pwd")["stdout"], "hi\n/home/user\n")

    def test_installs_with_pip(self):
        execution = data.run("""
            import zipfile
            with zipfile.ZipFile("/tmp/tiny-1-py3-none-any.whl", "w") as wheel:
                wheel.writestr("tiny.py", "ANSWER = 42")
                wheel.writestr("tiny-1.dist-info/METADATA", "Name: tiny\\nVersion: 1")
                wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0")
                wheel.writestr("tiny-1.dist-info/RECORD", "")
            %pip install --no-index --no-deps /tmp/tiny-1-py3-none-any.whl
            import tiny
            tiny.ANSWER
        """)
        self.assertEqual(execution["text"], "42", execution)

    def test_shows_plots_and_tables(self):
        table, plot = data.run("""
            import matplotlib.pyplot as plt, pandas as pd
            frame = pd.DataFrame({"fruit": ["fig", "plum"], "kg": [1.5, None]})
            plt.bar(frame.fruit, [1, 2])
            frame
        """)["displays"]
        self.assertEqual((table["main"], plot["main"]), (True, False))
        self.assertIn("<table", table["formats"]["text/html"])
        self.assertEqual(
            json.loads(table["formats"][TABLE]), {"fruit": ["fig", "plum"], "kg": [1.5, None]}
        )
        self.assertTrue(base64.b64decode(plot["formats"]["image/png"]).startswith(b"\x89PNG"))
        bars = json.loads(plot["formats"][CHART])["elements"]
        self.assertEqual([(bar["label"], bar["value"]) for bar in bars], [("fig", 1), ("plum", 2)])

    def test_an_interrupt_a_timeout_and_a_hang_up_keep_the_state(self):
        spin = "kept = 7; print('on')\nwhile True: pass"
        self.assertEqual(interrupted(data, spin, "python")["name"], "KeyboardInterrupt")
        waits = "import asyncio; print('on'); await asyncio.sleep(600)"
        name = interrupted(data, waits, "python")["name"]
        self.assertIn(name, ("CancelledError", "KeyboardInterrupt"))  # If it came before the wait.
        self.assertEqual(data.run(spin, timeoutMs=300)["error"]["name"], "TimedOut")
        with started(data, spin):
            self.assertTrue(data.is_busy())
            queued = data.run("kept = 'too late'", timeoutMs=100)
            self.assertIn("never began", queued["error"]["value"])
        self.assertEqual(data.value("kept"), "7")

    def test_has_the_variables_of_the_sandbox_and_the_cell(self):
        code = "import os; os.environ['COLOUR'], os.environ['BULKHEAD_SANDBOX_ID']"
        self.assertEqual(data.value(code, env={"COLOUR": "a=b"}), repr(("a=b", data.id)))
        self.assertEqual(data.value(code), repr(("green", data.id)))

    def test_cuts_a_flood_and_mends_bad_bytes(self):
        flood = data.run(
            "import os; os.write(2, b'\\xff'); print('€' * 1_500_000); os.system('echo')"
        )
        self.assertEqual((flood["truncated"], flood["stderr"]), (True, "\ufffd"))
        self.assertTrue(flood["stdout"] == "€" * ((4 << 20) // 3))

    def test_says_what_it_needs_in_a_template_without_ipython(self):
        with self.assertRaisesRegex(Refused, "needs IPython; use the template `data`"):
            base.run("1")


class JavaScript(unittest.TestCase):
    def value(self, code, **cell):
        return base.value(code, language="javascript", **cell)

    def test_keeps_state_awaits_and_imports(self):
        self.assertEqual(self.value("const n = 1; function twice(x) { return 2 * x }"), "")
        self.assertEqual(self.value("const n = await Promise.resolve(21); twice(n)"), "42")
        self.assertEqual(
            self.value("import { sep } from 'path'; sep + require('os').EOL"), r"'/\n'"
        )
        self.assertEqual(self.value("process.env.COLOUR", env={"COLOUR": "red"}), "'red'")
        self.assertEqual(self.value("process.env.COLOUR"), "'green'")

    def test_takes_the_syntax_of_a_module(self):
        for code, value in (
            ("// no require() here\nimport{EOL}from'os';EOL", r"'\n'"),
            ("{\n  var late = await Promise.resolve(1)\n}\nlate", "1"),
            (
                "export const a = 2; export default (a); export function b() {}; export { b as c }",
                "",
            ),
            ("export default class {}\na + import.meta.url", "'2file:///home/user/cell.js'"),
        ):
            self.assertEqual(self.value(code), value)
        missing = base.run("import { absent } from 'os'", language="js")
        self.assertIn("export named 'absent'", missing["error"]["value"])

    def test_what_is_printed_between_cells_comes_with_the_next(self):
        self.value(
            "void process.once('SIGUSR2', () => {"
            " console.log('meanwhile'); require('fs').writeFileSync('/tmp/printed', '') })"
        )
        poke = "pkill -USR2 -x node; until [ -e /tmp/printed ]; do sleep 0.1; done"
        base.run(poke, language="bash")
        self.assertEqual(
            base.run("console.log('now')", language="js")["stdout"], "meanwhile\nnow\n"
        )

    def test_reports_errors_and_all_output(self):
        execution = base.run("console.log('x'.repeat(200_000)); null.field", language="js")
        self.assertEqual(
            (len(execution["stdout"]), execution["error"]["name"]), (200_001, "TypeError")
        )

    def test_an_interrupt_keeps_the_state(self):
        for wait in ("for (;;) process.stdout.write('');", "await new Promise(() => {})"):
            error = interrupted(base, f"var kept = 7; console.log('on'); {wait}", "javascript")
            self.assertEqual(error["name"], "Interrupted")
        self.assertEqual(self.value("kept"), "7")


class Bash(unittest.TestCase):
    def shell(self, code, **cell):
        return base.run(code, language="bash", **cell)

    def test_keeps_state_through_failures_and_interrupts(self):
        self.shell("cd /tmp; declare -a list=(a b); greet() { echo hi $1; }")
        for code, status in (
            ("set -e; false; echo no", "1"),
            ("exit 3; echo no", "3"),
            ("if", "2"),
        ):
            execution = self.shell(code)
            self.assertEqual((execution["stdout"], execution["error"]["value"]), ("", status))
        self.assertEqual(
            interrupted(base, "echo on; while :; do sleep 1; done", "bash")["value"], "130"
        )
        self.assertEqual(self.shell("greet ${list[1]} $PWD; pwd")["stdout"], "hi b\n/tmp\n")

    def test_variables_of_a_cell_last_for_that_cell(self):
        self.assertEqual(self.shell("echo $COLOUR", env={"COLOUR": "$(id)"})["stdout"], "$(id)\n")
        self.assertEqual(self.shell("echo $COLOUR")["stdout"], "green\n")


class Contexts(unittest.TestCase):
    def test_are_apart_and_can_be_restarted_and_removed(self):
        context = base.call("POST", "/contexts", {"language": "bash", "cwd": "/code"})
        route, here = f"/contexts/{context['id']}", {"contextId": context["id"]}
        self.assertIn(context, base.call("GET", "/contexts")["contexts"])
        self.assertEqual(base.run("own=1; pwd", **here)["stdout"], "/code\n")
        self.assertEqual(base.run("echo ${own-none}", language="bash")["stdout"], "none\n")

        with started(base, "trap '' INT; echo on; sleep 600", **here) as events:
            base.call("POST", f"{route}/restart")
            self.assertIn("ContextLost", [each.get("error", {}).get("name") for _, each in events])
        self.assertEqual(base.run("echo ${own-none}", **here)["stdout"], "none\n")

        self.assertIn("signal 9", base.run("kill -9 $$", **here)["error"]["value"])
        self.assertEqual(base.run("echo back", **here)["stdout"], "back\n")
        base.call("DELETE", route)
        with self.assertRaisesRegex(Refused, "there is no context"):
            base.run("true", **here)

    def test_one_that_garbles_its_reports_fails_only_its_own_cell(self):
        context = base.call("POST", "/contexts", {"language": "bash"})["id"]
        base.run("__cell_begin() { echo garbage >&253; }", contextId=context)
        with self.assertRaisesRegex(Refused, "the context is broken"):
            base.run("true", contextId=context)
        base.call("DELETE", f"/contexts/{context}")
        self.assertEqual(base.run("echo fine", language="bash")["stdout"], "fine\n")

    def test_bad_requests_are_refused_with_the_reason(self):
        for route, body, status, reason in (
            ("/cells", {"language": "cobol"}, 400, "available: python, javascript, bash"),
            ("/cells", {"language": "bash", "contextId": "bash"}, 400, "not both"),
            ("/cells", {"contextId": "none"}, 404, "no context"),
            ("/cells", {"code": "a\0b"}, 400, "NUL"),
            ("/cells", {"code": "#" * (2 << 20)}, 413, "1 MiB"),
            ("/cells", {"env": {"A=B": "c"}}, 400, "invalid variable"),
            ("/cells", {"timeoutMs": 4_000_000_000}, 400, "over the limit"),
            ("/contexts", {"language": "bash", "cwd": "/nowhere"}, 400, "no folder"),
            ("/contexts", {"language": "java"}, 409, "code-interpreter-v1"),
        ):
            with self.subTest(reason), self.assertRaisesRegex(Refused, reason) as caught:
                base.call("POST", route, body)
            self.assertEqual(caught.exception.status, status)


class Snapshots(unittest.TestCase):
    def test_state_survives_pause_fork_and_rollback_and_forks_differ_in_chance(self):
        draw = "import random, numpy; [random.random(), numpy.random.rand()]"
        data.value("stage = 'saved'; import random, numpy, ssl; ssl.RAND_bytes(1)")
        data.run("stage=saved", language="bash")
        saved = data.call("POST", "/snapshots", {})["id"]
        data.value("stage = 'changed'")
        data.call("POST", "/pause")
        self.assertEqual(data.value("stage"), "'changed'")

        def fork():
            copy = Sandbox(data.call("POST", "/fork", {})["sandboxes"][0]["id"])
            self.addCleanup(copy.delete)
            return copy

        copy = fork()
        self.assertEqual(copy.value("import os; os.environ['BULKHEAD_SANDBOX_ID']"), repr(copy.id))
        self.assertEqual(copy.value("stage"), "'changed'")
        copy.value("stage = 'its own'")
        self.assertEqual(data.value("stage"), "'changed'")
        ours, theirs = (json.loads(each.value(draw)) for each in (data, copy))
        self.assertFalse(set(ours) & set(theirs))
        self.assertNotEqual(data.value("ssl.RAND_bytes(8)"), copy.value("ssl.RAND_bytes(8)"))
        data.value("random.seed(1); numpy.random.seed(1)")
        seeded = fork()
        self.assertEqual(data.value(draw), seeded.value(draw))

        data.call("POST", "/rollback", {"snapshotId": saved})
        self.assertEqual(data.value("stage"), "'saved'")
        self.assertEqual(data.run("echo $stage", language="bash")["stdout"], "saved\n")
        native.call("DELETE", f"/v1/snapshots/{saved}")

    def test_a_fork_has_its_own_chance_in_javascript_and_bash(self):
        def draw(sandbox):
            shell = sandbox.run("echo $RANDOM $RANDOM $RANDOM", language="bash")
            return {sandbox.value("Math.random()", language="js"), shell["stdout"]}

        draw(base)
        copy = Sandbox(base.call("POST", "/fork", {})["sandboxes"][0]["id"])
        self.addCleanup(copy.delete)
        self.assertFalse(draw(base) & draw(copy))


class CommandLine(unittest.TestCase):
    def eval(self, *arguments, **options):
        command = ["bulkhead", "sandbox", "eval", data.id, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        return done.returncode, done.stdout, done.stderr

    def test_shows_output_values_errors_and_pictures(self):
        self.assertEqual(self.eval(input="print('a'); typed = 6; typed * 7"), (0, "a\n42\n", ""))
        self.assertEqual(json.loads(self.eval("--json", "typed")[1])["text"], "6")
        code, _, complaint = self.eval("missing")
        self.assertEqual((code, "NameError" in complaint), (1, True))
        self.assertEqual(self.eval("--timeout", "0.2", "while True: pass")[0], 124)
        with tempfile.TemporaryDirectory() as folder:
            self.eval("-o", folder, "from PIL import Image; Image.new('L', (2, 2))")
            (picture,) = Path(folder).glob("cell-*.png")
            self.assertTrue(picture.read_bytes().startswith(b"\x89PNG"))


unittest.main()
