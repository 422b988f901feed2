"""As much of a REST client and a NATS client as the tests need."""

import contextlib
import http.client
import json
import os
import socket
import ssl
import threading
import time

SLOWNESS = int(os.environ.get("BULKHEAD_TEST_PATIENCE", "1"))
PATIENCE = 180 * SLOWNESS  # Seconds.


class Unavailable(Exception):
    """The request may or may not have had its effect, and is worth repeating."""


class Refused(Exception):
    """An error that a client would take as final."""

    def __init__(self, message, status):
        super().__init__(message)
        self.status = status


def fetch(address, method, target, body=None, timeout=PATIENCE, key=None):
    """The timeout allows for a first snapshot, which waits for its template to reach S3."""
    connection = http.client.HTTPConnection(address, timeout=timeout)
    try:
        connection.request(method, target, body, {"Authorization": f"Bearer {key}"} if key else {})
        reply = connection.getresponse()
        text = reply.read().decode()
    except (OSError, http.client.HTTPException) as error:
        raise Unavailable(f"{method} {target}: {error!r}") from error
    finally:
        connection.close()
    if reply.status < 300:
        return text
    message = f"{method} {target}: {reply.status} {text.strip()}"
    raise Unavailable(message) if reply.status in (503, 504) else Refused(message, reply.status)


class Rest:
    def __init__(self, address, key):
        self.address = address
        self.failures = 0
        self._key = key

    def __call__(self, method, target, body=None):
        return json.loads(self.text(method, target, body and json.dumps(body)))

    def text(self, method, target, body=None):
        try:
            return fetch(self.address, method, target, body, key=self._key)
        except Unavailable:
            self.failures += 1
            raise


class NatsNode:
    """A client of one node. With an `authority`, it speaks TLS."""

    def __init__(self, host, port, user, password, authority=None):
        self._host = host
        self._port = port
        self._login = json.dumps({"user": user, "pass": password, "verbose": False})
        self._tls = authority and ssl.create_default_context(cafile=authority)

    def request(self, subject, body=None):
        inbox = f"_INBOX.{threading.get_ident()}.{time.monotonic_ns()}"
        data = "" if body is None else json.dumps(body)
        with self._session(inbox, timeout=3) as stream:
            _send(stream, f"PUB {subject} {inbox} {len(data)}\r\n{data}")
            reply = json.loads(next(_messages(stream), "{}"))
        if not reply or "error" in reply:
            raise Unavailable(f"{subject}: {reply}")
        return reply

    def listen(self, subject, handler):
        """Calls `handler` with each message, for good, on a thread of its own."""

        def keep_listening():
            while True:
                with contextlib.suppress(Unavailable), self._session(subject) as stream:
                    for message in _messages(stream):
                        handler(json.loads(message))
                time.sleep(0.05)

        threading.Thread(target=keep_listening, daemon=True).start()

    @contextlib.contextmanager
    def _session(self, subject, timeout=None):
        try:
            with socket.create_connection((self._host, self._port), timeout) as link:
                link.makefile("rb", buffering=0).readline()  # The greeting comes before TLS.
                if self._tls:
                    link = self._tls.wrap_socket(link, server_hostname=self._host)
                with link, link.makefile("rwb") as stream:
                    _send(stream, f"CONNECT {self._login}\r\nSUB {subject} 1")
                    yield stream
        except OSError as error:
            raise Unavailable(f"NATS on port {self._port}: {error!r}") from error


def _send(stream, line):
    stream.write(f"{line}\r\n".encode())
    stream.flush()


def _messages(stream):
    while (line := stream.readline()).endswith(b"\r\n"):
        if line.startswith(b"PING"):
            _send(stream, "PONG")
        elif line.startswith(b"MSG"):
            size = int(line.split()[-1]) + 2
            if len(message := stream.read(size)) == size:
                yield message
