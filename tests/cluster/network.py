"""Two networks with no way out: one for the control plane, and one for the witness.

The test and the control plane are on both bridges. Each host has a cable to each, so that it can be
cut off from the control plane while its guests could still be heard.
"""

import os
import subprocess
import sys

CONTROL_ADDRESS = "10.77.0.1"
WITNESS_ADDRESS = "10.88.0.1"

_OUTER_NETWORK = "BULKHEAD_TEST_OUTER_NETWORK"


def isolate():
    """Starts this program again in namespaces of its own, which end with it, and all in them."""
    if os.environ.get(_OUTER_NETWORK, _network_of("self")) != _network_of("self"):
        return
    os.environ[_OUTER_NETWORK] = _network_of("self")
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    if os.geteuid() != 0:
        unshare += ["--map-current-user", "--keep-caps"]
    reaper_of_orphans = ["sh", "-c", '"$@"; exit', "sh"]
    os.execvp("unshare", [*unshare, *reaper_of_orphans, sys.executable, "-B", "-u", *sys.argv])


def lay_bridges():
    _ip("link set lo up")
    for bridge, address in (("control", CONTROL_ADDRESS), ("outside", WITNESS_ADDRESS)):
        # A bridge would otherwise change its address as cables come and go.
        _ip(f"link add {bridge} address 02:00:00:00:00:01 up type bridge")
        _ip(f"address add {address}/24 dev {bridge}")


class Host:
    """A network namespace, which stands for a machine."""

    def __init__(self, number):
        self.name = f"host-{number}"
        self.control_address = f"10.77.0.{10 + number}"
        self.outside_address = f"10.88.0.{10 + number}"
        self._cable = f"control-{number}"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec sleep infinity"], stdout=subprocess.PIPE
        )
        self._holder.stdout.readline()
        self.enter = ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net"]
        _ip("link set lo up", self.enter)
        for bridge, address in (
            ("control", self.control_address),
            ("outside", self.outside_address),
        ):
            cable = f"{bridge}-{number}"
            _ip(f"link add {cable} type veth peer name {bridge} netns {self._holder.pid}")
            _ip(f"link set {cable} master {bridge} up")
            _ip(f"address add {address}/24 dev {bridge}", self.enter)
            _ip(f"link set {bridge} up", self.enter)

    def partition(self):
        """The link stays up, so packets vanish and neither side is told."""
        _ip(f"link set {self._cable} nomaster")

    def rejoin(self):
        _ip(f"link set {self._cable} master control")


def _network_of(process):
    return os.readlink(f"/proc/{process}/ns/net")


def _ip(words, enter=()):
    subprocess.run([*enter, "ip", *words.split()], check=True)
