"""Holds `python3 -u main.py` at the end of its start-up, until the agent has a job for it.

`site` imports this module last; where it looks for no `usercustomize`, as in a virtual
environment, the agent names the file `sitecustomize`. It loads the modules that jobs often want,
and arranges to be called just before main.py is opened. There it waits for its orders on descriptor
3, and withdraws. The interpreter then runs main.py itself, with no frame of ours below.
"""

from __future__ import annotations

import _imp
import _io
import atexit
import builtins
import gc
import os
import resource
import sys
import time
from _thread import _count as count_threads
from _weakref import ref

TYPE_CHECKING = False  # Importing `typing` here would show in sys.modules.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import FrameType, ModuleType
    from typing import Any

CONTROL = 3
EXIT_NOTICES = "/run/bulkhead/python-exit"
OFTEN_WANTED = (
    "base64 bisect collections copy csv dataclasses datetime decimal fractions functools hashlib "
    "heapq itertools json math pathlib random re statistics string subprocess textwrap traceback "
    "typing uuid"
).split()
GENERATOR = type(_ for _ in ())
FILES = (_io.BufferedRandom, _io.BufferedReader, _io.BufferedWriter, _io.FileIO, _io.TextIOWrapper)
LIMBERING = """
def squares(numbers):
    return {f"{n}": n * n for n in numbers if n % 2}
print(1 + 1, "text", squares(range(5)), 0.5, [len("ab".upper())], file=nowhere)
"""


def package_of(name: str) -> str:
    return name.partition(".")[0]


def reseed(modules: dict[str, ModuleType]) -> None:
    if "random" in modules:
        modules["random"].seed(int.from_bytes(os.urandom(32), "little"))
    if "numpy.random" in modules:
        modules["numpy.random"].seed(list(memoryview(os.urandom(32)).cast("I")))


def awaiting_finalizers(objects: list[Any]) -> list[Any]:
    kinds = {kind for kind in set(map(type, objects)) if hasattr(kind, "__del__")}
    return [made for made in objects if type(made) in kinds and not is_spent(made)]


def is_spent(made: Any) -> bool:
    if type(made) is GENERATOR:
        return made.gi_frame is None
    try:
        return type(made) in (_io.BytesIO, _io.StringIO) or (type(made) in FILES and made.closed)
    except ValueError:  # It has been detached.
        return True


class Preloaded:
    """Keeps loaded modules out of sys.modules, and hands them over when they are imported.

    A job therefore sees only what it imported, and its own `random.py` wins as it would anywhere.
    """

    def __init__(self) -> None:
        self.library = os.path.dirname(os.__file__)
        self.packages: dict[str, dict[str, ModuleType]] = {}
        self.needs: dict[str, set[str]] = {}
        self.revealing: list[str] = []
        self.bypassed = False  # Something was looked for that is not ours to give.

    def load(self, names: list[str]) -> None:
        before = set(sys.modules)
        real_import = builtins.__import__

        def noting_import(name: str, *args: Any, **kwargs: Any) -> ModuleType:
            frame: FrameType | None = sys._getframe(1)
            while frame and frame.f_code.co_name != "<module>":
                frame = frame.f_back
            importer = package_of(frame.f_globals.get("__name__", "")) if frame else ""
            self.needs.setdefault(importer, set()).add(package_of(name))
            return real_import(name, *args, **kwargs)

        builtins.__import__ = noting_import
        for name in names:
            real_import(name)
        builtins.__import__ = real_import
        for name in [name for name in sys.modules if name not in before]:
            if package_of(name) not in before:
                self.packages.setdefault(package_of(name), {})[name] = sys.modules.pop(name)

    def with_needs(self, name: str) -> list[str]:
        found = [name]
        for package in found:
            needs = self.needs.get(package, ())
            found += [need for need in needs if need in self.packages and need not in found]
        return found

    def is_shadowed(self, packages: list[str]) -> bool:
        if not sys.modules.keys().isdisjoint(packages):
            return True
        for entry in sys.path:
            if entry == self.library:
                return False
            try:
                if any(package_of(file) in packages for file in os.listdir(entry or ".")):
                    return True
            except FileNotFoundError:
                pass
            except (OSError, TypeError, ValueError):
                return True
        return True

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Those who only ask where a module is, such as importlib.util.find_spec, get the truth.
        if name in self.packages and sys._getframe(2).f_code.co_name == "_find_and_load_unlocked":
            self.revealing = self.with_needs(name)
            if not self.is_shadowed(self.revealing):
                return type(sys.__spec__)(name, self)  # type: ignore[arg-type]
            self.packages = {}  # They refer to each other, so none can be trusted now.
        self.bypassed = True
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        """The import statement takes whatever this leaves in sys.modules."""
        for package in self.revealing:
            modules = self.packages.pop(package, {})
            sys.modules.update(modules)
            reseed(modules)


class TemplateModules:
    """Those that the template preloads. They stay in sys.modules, with all that they import: some,
    like numpy, can be loaded only once in a process, and so cannot be withheld."""

    def __init__(self, names: list[str]) -> None:
        atexit.register(self.flush)  # First, and so after their own handlers.
        sys.path.insert(0, os.getcwd())  # As it will be for main.py.
        try:
            for name in names:
                __import__(name)
        except BaseException as error:  # `site` would only warn, and go on to run main.py.
            print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
            os._exit(1)
        sys.path.remove(os.getcwd())
        sys.path_importer_cache.pop(os.getcwd(), None)
        self.files = set(os.listdir())
        # No collection, the exit's included, is to walk all that they made. What they have open is
        # then never finalized, and so is flushed here.
        gc.collect()
        self.streams = [made for made in gc.get_objects() if _io._IOBase in type(made).__mro__]
        gc.freeze()

    def flush(self) -> None:
        for stream in self.streams:
            try:
                stream.flush()
            except (OSError, ValueError):
                pass

    def meet_job(self) -> None:
        """Each job has its own randomness, and its own `token.py` wins as it would anywhere."""
        reseed(sys.modules)
        for file in set(os.listdir()) - self.files - {"main.py"}:
            package = file.removesuffix(".py")
            if package in sys.modules and (
                package != file or os.path.exists(f"{file}/__init__.py")
            ):
                for name in [name for name in sys.modules if package_of(name) == package]:
                    del sys.modules[name]


class QuickExit:
    """Skips the interpreter's teardown, which takes longer than a short job, if none could tell."""

    def __init__(self, preloaded: Preloaded, frozen: bool) -> None:
        self.preloaded = preloaded
        self.frozen = frozen  # By us, so that it is no sign of the job's.
        self.main = vars(sys.modules["__main__"])
        self.pid = os.getpid()
        self.os = vars(os).copy()  # A job may patch the module.
        self.sleep = time.sleep
        self.usage = resource.getrusage
        self.family = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        atexit.register(self.at_exit)  # The first to be registered is the last to run.

    def begin(self) -> None:
        # From here on, whatever is in the two young generations was made by the job.
        gc.collect(1)
        self.promotions = gc.get_stats()[1:]

    def ended_normally(self) -> bool:
        # The interpreter removes __file__ when main.py ends, but sys.exit() does not get that far.
        untouched = "__builtins__" in self.main and "__cached__" not in self.main
        return untouched and "__file__" not in self.main and not hasattr(sys, "last_value")

    def teardown_would_show(self) -> bool:
        if self.preloaded.bypassed or gc.get_stats()[1:] != self.promotions or gc.callbacks:
            return True
        if not self.frozen and gc.get_freeze_count():
            return True
        if gc.get_debug() or sys.gettrace() or sys.getprofile():
            return True
        young = gc.get_objects(0) + gc.get_objects(1)
        if awaiting_finalizers(young):
            return True
        for made in young:
            callback: object = made.__callback__ if type(made) is ref else None
            if callback is not None and type(callback) is not type(len):
                return True
        return False

    def thaw_if_needed(self) -> None:
        """What is frozen may refer to the job's objects, and so keep a file from being closed."""
        for made in awaiting_finalizers(gc.get_objects()):
            if type(made) not in FILES or made.writable():
                return gc.unfreeze()

    def peak_kib(self) -> int:
        own, children = (self.usage(whose).ru_maxrss for whose in self.family)
        return own if own > children else children

    def announce(self) -> None:
        """Lets the agent report the exit, and the peak memory, before the process is freed."""
        if self.os["getpid"]() == self.pid and count_threads() == 0:
            notices = self.os["open"](EXIT_NOTICES, os.O_WRONLY | os.O_NONBLOCK)
            self.os["write"](notices, b"%d" % self.peak_kib())
            self.sleep(1)  # The agent ends it sooner.

    def at_exit(self) -> None:
        try:
            if self.ended_normally() and not self.teardown_would_show():
                sys.stdout.flush()
                sys.stderr.flush()
                self.announce()
                self.os["_exit"](0)
            if self.frozen:
                self.thaw_if_needed()
        except Exception:
            pass  # The real teardown will meet the same trouble, and report it its own way.


def limber_up(quick_exit: QuickExit) -> None:
    """Touches the memory that a short job will, so that a clone copies those pages beforehand."""
    for _ in range(2):
        with open(os.devnull, "w") as nowhere:
            exec(compile(LIMBERING, "main.py", "exec"), {"nowhere": nowhere})
        os.path.realpath("main.py")
    del nowhere
    quick_exit.begin()
    quick_exit.teardown_would_show()
    quick_exit.peak_kib()


def go_by_name(script: str) -> None:
    """main.py is only a link to this. It goes as soon as it has been read, and leaves no trace."""
    link = os.path.abspath(sys.argv[0])
    sys.argv[0] = sys.orig_argv[-1] = script
    main = vars(sys.modules["__main__"])

    def remove_link() -> None:
        sys.setprofile(None)
        os.unlink(link)

    def on_call(frame: FrameType, *_: Any) -> None:
        if frame.f_globals is main:
            remove_link()
            main["__file__"] = main["__loader__"].path = os.path.abspath(script)
            _imp._fix_co_filename(frame.f_code, main["__file__"])  # type: ignore[attr-defined]
            sys.excepthook = usual_hook

    def on_syntax_error(*error: Any) -> None:
        usual_hook(*error)
        remove_link()

    usual_hook, sys.excepthook = sys.excepthook, on_syntax_error
    sys.setprofile(on_call)


def obey_orders(quick_exit: QuickExit) -> None:
    while os.write(CONTROL, b"parked") and os.read(CONTROL, 1) == b"L":
        limber_up(quick_exit)
    orders = b""
    while chunk := os.read(CONTROL, 1 << 16):
        orders += chunk
    os.close(CONTROL)
    script, count, *words = orders.decode().split("\0")[:-1]
    if script:
        go_by_name(script)
    sys.argv += words[: int(count)]
    sys.orig_argv += words[: int(count)]
    for variable in words[int(count) :]:
        name, _, value = variable.partition("=")
        os.environ[name] = value


def withdraw_from_path() -> None:
    ours, _, rest = os.environ.pop("PYTHONPATH").partition(":")
    if rest:
        os.environ["PYTHONPATH"] = rest
    sys.path.remove(ours)
    sys.path_importer_cache.pop(ours)
    if __name__ == "sitecustomize":  # The installation's own is hidden behind this one.
        this = sys.modules.pop(__name__)
        try:
            __import__(__name__)
        except ModuleNotFoundError:
            sys.modules[__name__] = this


def main() -> None:
    wanted = os.environ.pop("BULKHEAD_PRELOAD").split()
    withdraw_from_path()
    preloaded = Preloaded()
    quick_exit = QuickExit(preloaded, frozen=bool(wanted))
    own = TemplateModules(wanted) if wanted else None
    if not own:
        sys.modules.pop("__future__", None)
        for name in ("atexit", "gc", "resource"):
            preloaded.packages[name] = {name: sys.modules.pop(name)}
    preloaded.load(OFTEN_WANTED)
    sys.meta_path.insert(0, preloaded)

    # The interpreter's last step before it opens a script is to ask whether that is a package.
    def park(path: str) -> Any:
        if path.endswith("main.py"):
            sys.path_hooks.remove(park)
            gc.collect()
            quick_exit.begin()
            obey_orders(quick_exit)
            if own:
                own.meet_job()
        raise ImportError

    sys.path_hooks.append(park)


main()
# `site` takes this to mean that there is no such module, and sys.modules forgets it.
raise ImportError(name=__name__)
