#include "tests/e2e/parked_test.h"

namespace bulkhead {
namespace {

struct PythonCase {
  std::string name;
  std::string code;
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> env;
};

class ParkedPython : public ParkedTest {
 protected:
  void ExpectAlike(const std::vector<PythonCase>& cases) {
    for (const PythonCase& each : cases) {
      JobSpec parked = Python(each.code);
      for (const char* argument : {"a b", "", "é"}) parked.add_args(argument);
      parked.set_stdin("one\ntwo\n");
      parked.add_collect("*.out");
      for (const auto& [path, text] : each.files) AddFile(parked, path, text);
      parked.mutable_env()->insert(each.env.begin(), each.env.end());
      ExpectSameAsFresh(each.name, parked, {"python3", "-u", "main.py"});
    }
  }
};

TEST_F(ParkedPython, IsWhatRunsAPythonJob) {
  const char* code = "import sys; print(type(sys.meta_path[0]).__name__)";
  EXPECT_EQ(stack_.Run(Python(code)).stdout(), "Preloaded\n");
  EXPECT_NE(stack_.Run(Bash(Format("python3 -c '{}'", code))).stdout(), "Preloaded\n");
}

TEST_F(ParkedPython, StartsInTheSameState) {
  ExpectAlike({
      {"main", R"(import sys
print(__name__, __file__, __spec__, __package__, __doc__, type(__loader__), list(globals()))
print(sys.argv, sys.orig_argv, sys.path, sys.flags, sys.executable, sys.getrecursionlimit())
print(sorted(sys.modules), sys._getframe().f_back, sys.exc_info()))"},
      {"process",
       R"(import os, signal, sys, gc
print(sorted(os.environ.items()), os.getcwd(), os.getuid(), os.getgroups(), os.umask(0))
print(sorted(os.listdir('/proc/self/fd')), os.listdir('.'), open('/proc/self/personality').read())
print([signal.getsignal(n) for n in (2, 13, 15, 17)], signal.pthread_sigmask(0, []), gc.isenabled())
print(sys.stdin, sys.stdout.write_through, sys.stdout.isatty(), input(), sys.stdin.read(), flush=True)
os.system('echo "$A"; printenv PYTHONPATH'))",
       {},
       {{"A", "é = b"}, {"EMPTY", ""}}},
      {"start-up variables",
       "import sys, time; print(hash('a'), time.tzname, sys.path[1], __debug__)",
       {},
       {{"PYTHONHASHSEED", "7"},
        {"TZ", "Asia/Tokyo"},
        {"PYTHONPATH", "/x"},
        {"PYTHONOPTIMIZE", "1"}}},
      {"seeded random", "import random; random.seed(1); import statistics; print(random.random())"},
  });
}

TEST_F(ParkedPython, ImportsTheSameModules) {
  ExpectAlike({
      {"own module named like a preloaded one",
       "import random, json; print(random.mine, json.dumps(1))",
       {{"random.py", "mine = 1"}}},
      {"own module that a preloaded one needs",
       "import statistics",
       {{"fractions.py", "print('mine')"}}},
      {"own package",
       "import json.tool",
       {{"json/__init__.py", ""}, {"json/tool.py", "print('mine')"}}},
      {"module written at run time", "open('csv.py', 'w').write('print(1)')\nimport csv"},
      {"folder put on the path",
       "import sys; sys.path.insert(0, 'lib'); import uuid",
       {{"lib/uuid.py", "print(2)"}}},
      {"stub in sys.modules", "import sys; sys.modules['re'] = None; import json"},
      {"what an import brings", R"(import sys, json, dataclasses, importlib.util
print(importlib.util.find_spec('decimal').origin, json.__spec__.origin, json.decoder.__name__)
print([name in sys.modules for name in ('re', 'enum', 'inspect', 'json.scanner', 'decimal', 'random')])
import pickle, collections.abc, decimal
print(pickle.loads(pickle.dumps(collections.OrderedDict(a=decimal.Decimal(1)))), importlib.reload(json).loads('1')))"},
      {"missing module", "import absent"},
  });
}

TEST_F(ParkedPython, FailsTheSameWay) {
  ExpectAlike({
      {"traceback",
       "import helper\ndef f():\n    helper.g()\nf()",
       {{"helper.py", "def g():\n    1 / 0\n"}}},
      {"error in a preloaded module", "import json\njson.loads('{')"},
      {"syntax error", "print(1)\ndef (:"},
      {"stack", "import traceback, warnings; traceback.print_stack(); warnings.warn('w')"},
      {"recursion",
       "def f(n):\n    try: return f(n + 1)\n    except RecursionError: return n\nprint(f(0))"},
      {"exit code", "import sys; print(1); sys.exit(259)"},
      {"exit message", "raise SystemExit('bye')"},
      {"exit without __file__", "del __file__; print(1); raise SystemExit(4)"},
      {"excepthook", "import sys; sys.excepthook = lambda *a: print('hook'); 1 / 0"},
      {"interrupt", "import os, time; os.kill(os.getpid(), 2); time.sleep(5)"},
      {"signal", "import os; print(1); os.kill(os.getpid(), 15)"},
      {"failing flush", "import sys; print(1); sys.stdout = open('/dev/full', 'w'); print(2)"},
  });
}

TEST_F(ParkedPython, EndsTheSameWay) {
  ExpectAlike({
      {"atexit", "import atexit; atexit.register(print, 1); atexit.register(lambda: print(2))"},
      {"thread", R"(import threading, time
threading.Thread(target=lambda: (time.sleep(.3), print('late'))).start()
threading.Thread(target=time.sleep, args=(99,), daemon=True).start())"},
      {"unclosed file", "f = open('a.out', 'w'); f.write('kept'); print(1)"},
      {"unclosed file grown old",
       "import gc; f = open('a.out', 'w'); f.write('kept'); gc.collect(); print(1)"},
      {"finalizer", "class A:\n    def __del__(self): print('del')\na = A()"},
      {"weak reference",
       "import weakref\nclass A: pass\na = A(); r = weakref.ref(a, lambda r: "
       "print('gone'))\nprint(1)"},
      {"suspended generator",
       "def g():\n    try: yield\n    finally: print('finally')\nx = g(); next(x)"},
      {"spent generator",
       "def g():\n    try: yield\n    finally: print('finally')\nx = g(); print(list(x))"},
      {"closed file", "with open('a.out', 'w') as f: print(f.write('closed'))"},
      {"detached file", "f = open('a.out', 'w'); rest = f.detach(); print(rest.write(b'held'))"},
      {"buffered stdout", "import sys; sys.stdout.reconfigure(write_through=False); print('held')"},
      {"C stdio",
       "import ctypes; libc = ctypes.CDLL(None); libc.fopen.restype = ctypes.c_void_p\n"
       "print(libc.fputs(b'c', ctypes.c_void_p(libc.fopen(b'c.out', b'w'))))"},
      {"fork",
       "import os\nif pid := os.fork(): print(os.waitpid(pid, 0)[1])\nelse: print('child')"},
      {"multiprocessing", R"(import multiprocessing as mp
def square(n): return n * n
if __name__ == '__main__':
    for method in ('fork', 'spawn'):
        with mp.get_context(method).Pool(1) as pool: print(pool.map(square, range(4))))"},
  });
}

}  // namespace
}  // namespace bulkhead
