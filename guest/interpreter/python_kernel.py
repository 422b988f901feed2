"""A Python context: IPython, taking cells from the agent.

language_kernel.h describes the protocol. The arguments name modules to load before the first cell.
"""

from __future__ import annotations

import asyncio
import functools
import importlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

try:
    from IPython.core.displayhook import DisplayHook
    from IPython.core.displaypub import DisplayPublisher
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config
except ImportError:
    sys.exit("it needs IPython; use the template `data`, or run `pip install ipython` first")

import rich_formats
import saved_images

ORDERS = 3
REPORTS = 4
LARGEST_REPORT = 16 << 20  # The host takes no more.
REHEARSALS = {
    "pandas": "import pandas; pandas.DataFrame({'a': [1, 2], 'b': [0.5, None], 'c': ['x', 'y']})",
    "matplotlib.pyplot": "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.title('a')",
    "IPython": "import asyncio; await asyncio.sleep(0); 1 / 0",
}


@contextmanager
def interrupts_put_off() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if caught:
            signal.raise_signal(signal.SIGINT)


class Reports:
    """The way to the agent. It is open only while a cell runs, though threads run on after it."""

    def __init__(self) -> None:
        self.pipe = open(REPORTS, "wb")
        self.lock = threading.RLock()
        self.is_open = False

    def send(self, **event: object) -> None:
        line = json.dumps(event).encode() + b"\n"
        if len(line) > LARGEST_REPORT:
            print(f"A result of {len(line) >> 20} MiB is too large to show.", file=sys.stderr)
            return
        with interrupts_put_off(), self.lock:
            if self.is_open:
                self.write(line)

    def send_display(self, bundle: dict[str, Any], *, main: bool) -> None:
        self.send(display={"main": main, "formats": rich_formats.as_text(bundle)})

    def send_error(self, name: str, value: str, traceback: str) -> None:
        error = {"name": name, "value": value, "traceback": traceback}
        self.send(error={key: rich_formats.well_formed(text) for key, text in error.items()})

    def send_ready(self) -> None:
        with self.lock:
            self.is_open = False
            self.write(b"\0")

    def write(self, report: bytes) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):  # A cell may have closed or replaced it.
                stream.flush()
        self.pipe.write(report)
        self.pipe.flush()


reports = Reports()


class LastValue(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, Any], md_dict: object = None) -> None:
        reports.send_display(format_dict, main=True)

    def finish_displayhook(self) -> None:
        self._is_active = False


class Displays(DisplayPublisher):
    def publish(self, data: dict[str, Any], *args: object, **kwargs: object) -> None:
        reports.send_display(data, main=False)

    def clear_output(self, wait: bool = False) -> None:
        pass


class Shell(InteractiveShell):
    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        # A repeated interrupt must not cost the report of the first.
        with suppress(KeyboardInterrupt), interrupts_put_off():
            super().showtraceback(*args, **kwargs)

    def _showtraceback(self, etype: type, evalue: BaseException, stb: list[str]) -> None:
        reports.send_error(etype.__name__, str(evalue), self.InteractiveTB.stb2text(stb))

    def show_usage_error(self, exc: BaseException) -> None:
        reports.send_error("UsageError", str(exc), f"UsageError: {exc}")

    def system(self, cmd: str) -> None:
        """Runs a `!` line. IPython's own would swallow an interrupt and go on with the cell."""
        self.user_ns["_exit_code"] = subprocess.call(
            self.var_expand(cmd, depth=1), shell=True, executable=os.environ.get("SHELL")
        )

    def ask_exit(self) -> None:
        raise SystemExit

    def enable_gui(self, gui: str | None = None) -> None:
        pass

    def _tee(self, channel: str) -> AbstractContextManager[None]:
        return nullcontext()  # IPython would keep all that is ever printed.


class Awaiter:
    """Runs the cells that have a top-level `await`, all on one loop."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)

    def __call__(self, cell: Coroutine[Any, Any, object]) -> object:
        task = self.loop.create_task(cell)
        try:
            return self.loop.run_until_complete(task)
        except KeyboardInterrupt:
            task.cancel("interrupted")  # Or it would go on during a later cell.
            return self.loop.run_until_complete(task)


class Generators:
    """Gives each copy of a VM its own random numbers, unless a cell has chosen them."""

    def __init__(self) -> None:
        self.chosen = False
        self.seed = random.seed

        @functools.wraps(self.seed)
        def noting_seed(a: Any = None, version: int = 2) -> None:
            self.chosen = a is not None
            self.seed(a, version)

        random.seed = noting_seed

    def reseed(self) -> None:
        if not self.chosen:
            self.seed(os.urandom(32))
        with suppress(KeyError, AttributeError):
            sys.modules["_ssl"].RAND_add(os.urandom(32), 32)
        # NumPy forgets its seed sequence when its `seed` is called.
        with suppress(KeyError, AttributeError):
            numpy_random = sys.modules["numpy.random"]
            bits = numpy_random.get_bit_generator()
            if type(bits) is numpy_random.MT19937 and bits.seed_seq is not None:
                numpy_random.set_bit_generator(numpy_random.MT19937())


def make_shell() -> Shell:
    config = Config()
    config.HistoryManager.enabled = False
    config.InteractiveShell.colors = "nocolor"
    config.InteractiveShell.display_page = True
    config.InteractiveShell.xmode = "Plain"
    shell: Shell = Shell.instance(
        config=config,
        displayhook_class=LastValue,
        display_pub_class=Displays,
        ipython_dir=tempfile.mkdtemp(prefix="ipython-", dir="/dev/shm"),
    )
    shell.loop_runner = Awaiter()
    rich_formats.add_to(shell.display_formatter)
    return shell


def warm_up(shell: Shell, modules: list[str]) -> None:
    """Also loads what the first table, plot and error would load."""
    for name in modules:
        importlib.import_module(name)
    for name, code in REHEARSALS.items():
        if name in sys.modules:
            shell.run_cell(code)
    shell.reset(new_session=False)
    shell.execution_count = 1


def read_orders() -> Iterator[tuple[str, str]]:
    pending = b""
    while chunk := os.read(ORDERS, 1 << 16):
        *orders, pending = (pending + chunk).split(b"\0")
        for order in orders:
            verb, _, rest = order.decode().partition(" ")
            yield verb, rest


@contextmanager
def variables_set(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    yield
    for name, value in before.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def disregard(*_: object) -> None:
    """Unlike SIG_IGN, a handler is not handed down to child processes."""


def run_cell(shell: Shell, code: str) -> None:
    pid = os.getpid()
    reports.is_open = True
    try:
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            reports.send(count=shell.execution_count)
            shell.run_cell(code, store_history=True)
        finally:
            signal.signal(signal.SIGINT, disregard)
    except KeyboardInterrupt:  # It came just before the code, or just after.
        signal.signal(signal.SIGINT, disregard)
        reports.send_error("KeyboardInterrupt", "", "KeyboardInterrupt")
    if os.getpid() != pid:  # The cell forked, and only the parent is the context.
        os._exit(0)
    getattr(shell.history_manager, "outputs", {}).clear()  # Or every plot would be kept.


def main() -> None:
    for descriptor in (ORDERS, REPORTS):
        os.set_inheritable(descriptor, False)
    signal.signal(signal.SIGINT, disregard)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    modules = sys.argv[1:]
    sys.argv = [""]
    shell = make_shell()
    saved_images.show_them()
    generators = Generators()
    if modules:
        warm_up(shell, modules)
    sys.path[0] = ""  # Cells import from their working folder.
    reports.send_ready()

    for_next_cell: dict[str, str] = {}
    for verb, rest in read_orders():
        if verb in ("set", "once"):
            name, _, value = rest.partition("=")
            (os.environ if verb == "set" else for_next_cell)[name] = value
        elif verb == "reseed":
            generators.reseed()
        elif verb == "run":
            with variables_set(for_next_cell):
                run_cell(shell, rest)
            for_next_cell.clear()
            reports.send_ready()


main()
