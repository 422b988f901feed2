"""What the template code-interpreter-v1 has beyond `data`, through E2B's package."""

import base64
import unittest

from e2b import TimeoutException
from e2b_code_interpreter import Sandbox

LIBRARIES = """aiohttp bs4 bokeh cv2 docx gensim imageio joblib librosa nltk openpyxl orjson plotly
    pytest pytz requests seaborn skimage sklearn soundfile spacy sympy textblob tornado xarray
    xlrd"""


def setUpModule():
    global sandbox
    sandbox = Sandbox.create(timeout=900, request_timeout=300)
    unittest.addModuleCleanup(sandbox.kill)


class Languages(unittest.TestCase):
    def value(self, code, language, **options):
        execution = sandbox.run_code(code, language=language, **options)
        self.assertIsNone(execution.error)
        return execution.text

    def assert_interruptible(self, loop, language):
        with self.assertRaises(TimeoutException):
            sandbox.run_code(loop, language=language, timeout=2)

    def test_python_has_the_libraries(self):
        self.value(f"import {', '.join(LIBRARIES.split())}", "python")
        fit = "from sklearn.linear_model import LinearRegression as L\n"
        fit += "round(L().fit([[1], [2]], [2, 4]).predict([[5]]).item())"
        self.assertEqual(self.value(fit, "python"), "10")

    def test_typescript(self):
        self.value("import { sep } from 'path'; interface P { x: number }\nlet p: P = {x: 6}", "ts")
        self.assertEqual(self.value("enum E { A = 7 }\nsep + await (p.x * E.A)", "ts"), "/42")
        self.assertEqual(sandbox.run_code("let a: = 1", language="ts").error.name, "SyntaxError")

    def test_r(self):
        first = sandbox.run_code('x <- c(6, 7); cat("é\\n"); plot(x)', language="r")
        self.assertEqual(first.logs.stdout, ["é\n"])
        self.assertTrue(base64.b64decode(first.results[0].png).startswith(b"\x89PNG"))
        self.assertEqual(self.value('Sys.getenv("A")', "r", envs={"A": "a=b"}), '[1] "a=b"')
        self.assertEqual(sandbox.run_code("stop('a \"b\"')", language="r").error.value, 'a "b"')
        self.assert_interruptible("repeat {}", "r")
        self.assertEqual(self.value("prod(x)", "r"), "[1] 42")

    def test_java(self):
        first = sandbox.run_code('int x = 6;\nSystem.out.println("é");', language="java")
        self.assertEqual("".join(first.logs.stdout), "é\n")
        thrown = sandbox.run_code("1 / 0", language="java").error
        self.assertEqual(thrown.name, "java.lang.ArithmeticException")
        self.assertEqual(sandbox.run_code("nope", language="java").error.name, "CompilationError")
        self.assert_interruptible("while (x > 0) {}", "java")
        read = 'System.getProperty("user.name")'
        self.assertEqual(self.value(read, "java", envs={"user.name": "once"}), "once")
        self.assertEqual(self.value(read, "java"), "user")
        self.assertEqual(self.value("int f(int y) { return x * y; }\nf(7)", "java"), "42")


unittest.main()
