"""Runs in a sandbox: an app with a redirect, a cookie, assets at absolute paths and a WebSocket."""

import base64
import hashlib
import http.server
import threading

# The image holds the page's `load` back until the script has done its work.
PAGE = "<link rel=stylesheet href=/style.css><p></p><script src=/app.js></script><img src=/wait>"
SCRIPT = """const socket = new WebSocket(`ws://${location.host}/socket`);
socket.onmessage = ({ data }) => {
  const p = document.querySelector('p');
  p.textContent = [location.pathname + location.search, document.cookie,
    getComputedStyle(p).color, data].join('|');
  fetch('/done');
};"""
done = threading.Event()


class App(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply(self, status, headers, body=""):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        if status != 101:
            self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        if self.path == "/":
            self.reply(302, {"Location": "http://localhost:5000/app", "Set-Cookie": "session=7"})
        elif self.path == "/socket":
            key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
            upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
            self.reply(101, upgrade | {"Sec-WebSocket-Accept": accept})
            text = f"echo of {self.headers['Cookie']}".encode()
            self.wfile.write(bytes([0x81, len(text)]) + text)
            done.wait(30)
        elif self.path in ("/wait", "/done"):
            done.set() if self.path == "/done" else done.wait(30)
            self.reply(200, {})
        else:
            kind, body = {
                "/style.css": ("css", "p { color: rgb(1, 2, 3) }"),
                "/app.js": ("javascript", SCRIPT),
            }.get(self.path, ("html", PAGE))
            self.reply(200, {"Content-Type": f"text/{kind}"}, body)


http.server.ThreadingHTTPServer(("127.0.0.1", 5000), App).serve_forever()
