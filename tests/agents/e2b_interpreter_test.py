"""E2B's code-interpreter package for Python, unmodified."""

import asyncio
import base64
import os
import unittest

import httpx
from e2b import NotFoundException, SandboxException, TimeoutException
from e2b_code_interpreter import AsyncSandbox, Sandbox


def setUpModule():
    global sandbox
    sandbox = Sandbox.create("data", envs={"COLOUR": "green"}, timeout=900)
    unittest.addModuleCleanup(sandbox.kill)


class Synchronous(unittest.TestCase):
    def test_keeps_state_and_streams_output(self):
        seen = []
        first = sandbox.run_code("word = 'é\\u2028😀'; print(word)", on_stdout=seen.append)
        self.assertEqual([each.line for each in seen], ["é\u2028😀\n"])
        second = sandbox.run_code("word[0] * 2")
        self.assertEqual((second.text, second.execution_count), ("éé", first.execution_count + 1))
        self.assertEqual(sandbox.run_code("!pwd").logs.stdout, ["/home/user\n"])

    def test_gives_structured_errors(self):
        error = sandbox.run_code("{}['key']").error
        self.assertEqual((error.name, error.value), ("KeyError", "'key'"))
        self.assertIn("{}['key']", error.traceback)

    def test_gives_plots_charts_tables_and_json(self):
        plot, table = sandbox.run_code("""
            import matplotlib.pyplot as plt, pandas as pd
            plt.plot([1, 2], [3, 4], label="speed"); plt.xlabel("Time (s)"); plt.show()
            pd.DataFrame({"a": [1, 2]})
        """).results
        self.assertTrue(base64.b64decode(plot.png).startswith(b"\x89PNG"))
        self.assertEqual((plot.chart.type, plot.chart.x_unit), ("line", "s"))
        self.assertEqual(plot.chart.elements[0].points, [(1, 3), (2, 4)])
        self.assertEqual((table.data, table.is_main_result), ({"a": [1, 2]}, True))
        self.assertEqual(sandbox.run_code("{'a': [1, None]}").results[0].json, {"a": [1, None]})
        other = sandbox.run_code("display({'text/x-own': 'mine'}, raw=True)").results[0]
        self.assertEqual(other.extra, {"text/x-own": "mine"})

    def test_has_variables_and_the_files_of_the_sandbox(self):
        code = "import os; os.environ['COLOUR'] + os.environ['E2B_SANDBOX_ID']"
        self.assertEqual(sandbox.run_code(code, envs={"COLOUR": ""}).text, sandbox.sandbox_id)
        self.assertEqual(sandbox.run_code(code).text, "green" + sandbox.sandbox_id)
        sandbox.files.write("written.py", "VALUE = 5")
        self.assertEqual(sandbox.run_code("import written; written.VALUE").text, "5")

    def test_its_timeout_interrupts_the_cell_and_keeps_the_state(self):
        sandbox.run_code("kept = 7")
        with self.assertRaises(TimeoutException):
            sandbox.run_code("import time; time.sleep(600)", timeout=1)
        self.assertEqual(sandbox.run_code("kept").text, "7")

    def test_manages_contexts(self):
        context = sandbox.create_code_context(language="bash", cwd="/tmp")
        self.assertEqual(sandbox.list_code_contexts()[-1].id, context.id)
        self.assertEqual(sandbox.run_code("x=1; pwd", context=context).logs.stdout, ["/tmp\n"])
        sandbox.restart_code_context(context)
        self.assertEqual(sandbox.run_code("echo ${x-no}", context=context).logs.stdout, ["no\n"])
        sandbox.remove_code_context(context)
        with self.assertRaises(NotFoundException):
            sandbox.run_code("true", context=context)

    def test_refuses_other_languages_by_name(self):
        with self.assertRaisesRegex(SandboxException, "available: python, javascript, bash"):
            sandbox.run_code("1", language="cobol")

    def test_has_a_context_in_roots_folder(self):
        context = sandbox.create_code_context(language="bash", cwd="/root")
        self.assertEqual(
            sandbox.run_code("touch f && pwd", context=context).logs.stdout, ["/root\n"]
        )

    def test_shows_an_image_that_a_cell_saves_but_a_saved_plot_only_once(self):
        (image,) = sandbox.run_code(
            "import PIL.Image as I; I.new('L', (2, 2)).save('a.png')"
        ).results
        self.assertTrue(base64.b64decode(image.png).startswith(b"\x89PNG"))
        plot = "import matplotlib.pyplot as plt; plt.plot([1]); plt.savefig('b.png')"
        self.assertEqual(len(sandbox.run_code(plot).results), 1)

    def test_refuses_a_request_without_the_token(self):
        headers = {"E2b-Sandbox-Id": sandbox.sandbox_id, "E2b-Sandbox-Port": "49999"}
        for route in ("/execute", "/contexts"):
            url = os.environ["E2B_SANDBOX_URL"] + route
            reply = httpx.post(url, headers=headers, json={}, trust_env=False)
            self.assertIn(reply.status_code, (401, 403))


class Asynchronous(unittest.IsolatedAsyncioTestCase):
    async def test_runs_cells_in_turn_and_survives_a_pause(self):
        ours = await AsyncSandbox.connect(sandbox.sandbox_id)
        await ours.run_code("import asyncio; total = 0")
        add = "was = total; await asyncio.sleep(0.01); total = was + 1"
        await asyncio.gather(*(ours.run_code(add) for _ in range(4)))
        await ours.pause()
        await ours.connect()
        self.assertEqual((await ours.run_code("total")).text, "4")

    async def test_notices_that_the_sandbox_was_killed(self):
        doomed = await AsyncSandbox.create("data")
        with self.assertRaises(TimeoutException):
            await doomed.run_code(
                "echo on; sleep 600", language="bash", on_stdout=lambda _: doomed.kill(), timeout=0
            )


unittest.main()
