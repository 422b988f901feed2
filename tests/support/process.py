"""A server or a role, which the test may kill and start again."""

import os
import re
import signal
import subprocess
from pathlib import Path

# An ordinary user holds capabilities in the test's namespace, with which bubblewrap refuses to run.
WITHOUT_CAPABILITIES = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
_VMMS = ("qemu-system", "firecracker")


class Process:
    def __init__(self, name, argv, folder, enter=(), monitor=None):
        self.name = name
        self.monitor = monitor
        self.log = folder / "logs" / f"{name}.log"
        self._argv = [*enter, *WITHOUT_CAPABILITIES, *argv]
        self._folder = folder
        self._child = None
        self._doomed = False

    def start(self):
        variables = {k: v for k, v in os.environ.items() if not k.startswith("BULKHEAD_")}
        # Never "auto", which a runsc on the PATH would turn to gVisor.
        variables["BULKHEAD_WORKER__VMM"] = os.environ.get("BULKHEAD_TEST_VMM", "qemu")
        with self.log.open("a") as log:
            self._child = subprocess.Popen(
                self._argv, cwd=self._folder, env=variables, stdout=log, stderr=log
            )
        self._doomed = False

    def kill(self):
        self._doomed = True
        if self._child:
            self._child.kill()
            self._child.wait()

    def terminate(self):
        self._doomed = True
        self._child.terminate()

    def freeze(self):
        self._child.send_signal(signal.SIGSTOP)

    def wake(self):
        self._child.send_signal(signal.SIGCONT)

    @property
    def pid(self):
        return self._child.pid

    def exit_code(self):
        return self._child.poll()

    def crashed(self):
        return not self._doomed and self.exit_code() is not None

    def descendants(self):
        return _descendants(self.pid)

    def vmms(self):
        """The process ids of the VMMs below it."""
        return {pid for pid in self.descendants() if is_vmm(pid)}


def state_of(pid):
    """The letter that `ps` shows, or nothing if the process has gone."""
    return _read(f"/proc/{pid}/stat").rpartition(")")[2].strip()[:1]


def is_vmm(pid):
    """By name, since the copy of an imprint has no command line."""
    name = _read(f"/proc/{pid}/comm")
    # The processes of a Sentry's guest have its name too.
    is_sentry = name == "runsc\n" and re.search(r"NSpid:.*\t1\n", _read(f"/proc/{pid}/status"))
    return bool(is_sentry or name.startswith(_VMMS)) and state_of(pid) not in ("", "Z")


def _descendants(root):
    children = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        if fields := _read(f"/proc/{pid}/stat").rpartition(")")[2].split():
            children.setdefault(int(fields[1]), []).append(int(pid))
    family = [root]
    for pid in family:
        family += children.get(pid, [])
    return family[1:]


def _read(file):
    try:
        return Path(file).read_text()
    except OSError:  # The process has gone.
        return ""
