"""Namespaces with no way out, for the tests that are written in Python."""

import os
import subprocess
import sys

# Runs a program as the first process of a world of its own, which ends with it.
UNSHARE = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]

_OUTER_NETWORK = "BULKHEAD_TEST_OUTER_NETWORK"


def isolate():
    """Starts this program again in namespaces of its own, which end with it, and all in them."""
    network = os.readlink("/proc/self/ns/net")
    if os.environ.get(_OUTER_NETWORK, network) != network:
        ip("link set lo up")
        return
    os.environ[_OUTER_NETWORK] = network
    unshare = UNSHARE if os.geteuid() == 0 else [*UNSHARE, "--map-current-user", "--keep-caps"]
    reaper_of_orphans = ["sh", "-c", '"$@"; exit', "sh"]
    os.execvp("unshare", [*unshare, *reaper_of_orphans, sys.executable, "-B", "-u", *sys.argv])


def add_bridge(name, address):
    # A bridge would otherwise change its address as cables come and go.
    ip(f"link add {name} address 02:00:00:00:00:01 up type bridge")
    ip(f"address add {address}/24 dev {name}")


class NetworkNamespace:
    """A further one, which stands for a machine. `enter` goes before a command that runs in it."""

    def __init__(self):
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec sleep infinity"], stdout=subprocess.PIPE
        )
        self._holder.stdout.readline()
        self.enter = ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net"]
        ip("link set lo up", self.enter)

    def plug_into(self, bridge, cable, address):
        """The end at the bridge is named `cable`, and the one in here after the bridge."""
        ip(f"link add {cable} type veth peer name {bridge} netns {self._holder.pid}")
        ip(f"link set {cable} master {bridge} up")
        ip(f"address add {address}/24 dev {bridge}", self.enter)
        ip(f"link set {bridge} up", self.enter)


def ip(words, enter=()):
    subprocess.run([*enter, "ip", *words.split()], check=True)
