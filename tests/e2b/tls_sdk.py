"""Leaves a sandbox running, made over TLS, and prints its id."""

from e2b import Sandbox
from plain_http import eventually, fetch

sandbox = Sandbox.create(timeout=900, network={"https_ports": [8443]})
assert sandbox.get_info().allow_internet_access is False
sandbox.commands.run(
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a"
    " -keyout key -out crt && openssl s_server -quiet -WWW -key key -cert crt -accept 8443",
    background=True,
    timeout=0,
)
sandbox.files.write("page", "over TLS twice")
host = {"Host": sandbox.get_host(8443)}
eventually(lambda: fetch("GET", "/page", host) == (200, b"over TLS twice"))
print(sandbox.sandbox_id)
