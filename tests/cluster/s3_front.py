"""A relay before the S3 server, which can be made to fail as an overloaded S3 does."""

import contextlib
import socket
import socketserver
import threading

from network import CONTROL_ADDRESS
from servers import S3_PORT

_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"
_REFUSAL = (
    b"HTTP/1.1 503 Slow Down\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(_SLOW_DOWN)
) + _SLOW_DOWN


class S3Front(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__((CONTROL_ADDRESS, 0), None)
        self.url = f"http://{CONTROL_ADDRESS}:{self.server_address[1]}"
        self.failing = False
        self.failures = 0  # Requests that it refused, or that found no server.
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _):
        try:
            server = socket.create_connection(("127.0.0.1", S3_PORT))
        except OSError:
            self.failures += 1
            return
        with server, contextlib.suppress(OSError):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_relay_replies, args=(server, client), daemon=True).start()
            self._relay_requests(client, server)
            server.shutdown(socket.SHUT_RDWR)

    def _relay_requests(self, client, server):
        while data := client.recv(1 << 20):
            if self.failing:
                self.failures += 1
                client.sendall(_REFUSAL)
                while client.recv(1 << 20):  # Closing on unread bytes would reset the refusal.
                    pass
                return
            server.sendall(data)


def _relay_replies(server, client):
    with contextlib.suppress(OSError):
        while data := server.recv(1 << 20):
            client.sendall(data)
    with contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
