"""Two networks with no way out: one for the control plane, and one for the witness.

The test and the control plane are on both bridges. Each host has a cable to each, so that it can be
cut off from the control plane while its guests could still be heard.
"""

from namespaces import NetworkNamespace, add_bridge, ip

CONTROL_ADDRESS = "10.77.0.1"
WITNESS_ADDRESS = "10.88.0.1"


def lay_bridges():
    add_bridge("control", CONTROL_ADDRESS)
    add_bridge("outside", WITNESS_ADDRESS)


class Host(NetworkNamespace):
    def __init__(self, number):
        super().__init__()
        self.name = f"host-{number}"
        self.control_address = f"10.77.0.{10 + number}"
        self.outside_address = f"10.88.0.{10 + number}"
        self._cable = f"control-{number}"
        self.plug_into("control", self._cable, self.control_address)
        self.plug_into("outside", f"outside-{number}", self.outside_address)

    def partition(self):
        """The link stays up, so packets vanish and neither side is told."""
        ip(f"link set {self._cable} nomaster")

    def rejoin(self):
        ip(f"link set {self._cable} master control")
