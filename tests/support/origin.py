"""The mock that guests may reach, over HTTP or HTTPS. It answers a POST with its own body."""

import collections
import http.server
import ssl
import subprocess
import threading


class Origin(http.server.ThreadingHTTPServer):
    def __init__(self, name, certificate=None):
        """With `certificate`, it speaks TLS, and writes the one that it signs for itself there."""
        super().__init__(("127.0.0.1", 0), _Echo)
        self.name = name
        self.bodies = collections.Counter()
        self.credentials = []  # The Authorization of each request.
        self.url = f"{'https' if certificate else 'http'}://{name}/"
        self.route = f"{name}=127.0.0.1:{self.server_port}"
        if certificate:
            self.socket = _self_signed(name, certificate).wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Echo(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.bodies[body.decode()] += 1
        self.server.credentials.append(self.headers["Authorization"])
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _self_signed(name, certificate):
    key = certificate.with_suffix(".key")
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    words += f" -subj /CN={name} -addext subjectAltName=DNS:{name}"
    argv = [*words.split(), "-keyout", key, "-out", certificate]
    subprocess.run(argv, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context
