"""The one origin that guests may reach. It records each request, and the host that it came from."""

import http.server
import sys
import threading
import time

from history import Beat, Call
from network import WITNESS_ADDRESS

NAME = "witness.test"
EGRESS = {"allow": [{"host": NAME}]}


class Witness(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, history, hosts):
        super().__init__((WITNESS_ADDRESS, 0), _Handler)
        self.route = f"{NAME}={WITNESS_ADDRESS}:{self.server_port}"
        self.held = set()  # Jobs that are told to call again, and so keep running.
        self._history = history
        self._hosts = {host.outside_address: host.name for host in hosts}
        self._in_order = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def hear(self, address, path):
        """Returns the status of the reply."""
        host = self._hosts[address]
        with self._in_order:
            match path.split("/")[1:]:
                case ["call", job, run]:
                    self._history.calls.append(Call(job, time.monotonic(), host, run))
                    return 202 if job in self.held else 200
                case ["beat", sandbox, process, count]:
                    beat = Beat(sandbox, time.monotonic(), host, process, int(count))
                    self._history.beats.append(beat)
                    return 200
        return 404

    def handle_error(self, request, address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # Its callers do get killed.
            super().handle_error(request, address)


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(self.server.hear(self.client_address[0], self.path))
        self.send_header("Content-Length", "0")
        self.end_headers()
