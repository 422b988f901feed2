"""NATS, Redis and S3, each behind a password, and the first two behind TLS."""

import json
import secrets
import subprocess

from network import CONTROL_ADDRESS
from process import Process

NATS_PORTS = {"nats-1": 4221, "nats-2": 4222, "nats-3": 4223}
REDIS_PORT = 6379
S3_PORT = 8333
USER = "bulkhead"
PASSWORD = secrets.token_hex(16)


def make_certificates(folder):
    """Leaves ca.crt, and server.crt and server.key for every server."""

    def issue(name, *options):
        request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name}"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        argv = ["openssl", *request.split(), *files, *options]
        subprocess.run(argv, cwd=folder, check=True, capture_output=True)

    issue("ca", "-addext", "keyUsage=keyCertSign")
    issue(
        "server",
        *("-CA", "ca.crt", "-CAkey", "ca.key"),
        *("-addext", "basicConstraints=CA:FALSE"),
        *("-addext", f"subjectAltName=IP:{CONTROL_ADDRESS}"),
    )


def nats(name, folder):
    def route_port(node):
        return NATS_PORTS[node] + 2000

    tls = {"cert_file": "server.crt", "key_file": "server.key", "ca_file": "ca.crt", "timeout": 10}
    login = {"user": USER, "password": PASSWORD, "timeout": 10}
    routes = [f"nats://{USER}:{PASSWORD}@{CONTROL_ADDRESS}:{route_port(n)}" for n in NATS_PORTS]
    config = {
        "server_name": name,
        "listen": f"{CONTROL_ADDRESS}:{NATS_PORTS[name]}",
        "tls": tls,
        "authorization": login,
        "jetstream": {"store_dir": f"data/{name}"},
        "cluster": {
            "name": "test",
            "listen": f"{CONTROL_ADDRESS}:{route_port(name)}",
            "tls": tls,
            "authorization": login,
            "routes": routes,
        },
    }
    (folder / f"{name}.conf").write_text(json.dumps(config, indent=1))
    return Process(name, ["nats-server", "--config", f"{name}.conf"], folder)


def redis(folder):
    (folder / "redis.conf").write_text(f"""
        bind {CONTROL_ADDRESS}
        port 0
        tls-port {REDIS_PORT}
        tls-cert-file server.crt
        tls-key-file server.key
        tls-auth-clients no
        requirepass {PASSWORD}
        save ""
    """)
    return Process("redis", ["redis-server", "redis.conf"], folder)


def s3(folder):
    identity = {
        "name": USER,
        "credentials": [{"accessKey": USER, "secretKey": PASSWORD}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (folder / "data" / "s3").mkdir()
    options = f"""
        -ip=127.0.0.1 -dir=data/s3 -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=32
        -s3 -s3.port={S3_PORT} -s3.port.iceberg=0 -s3.config=s3.json
    """
    # Its parts talk through sockets with fixed names in /tmp, where two runs would meet. The
    # program is opened first, since it may be below /tmp itself.
    script = 'exec 3<"$(command -v weed)" && mount --bind . /tmp && cd /tmp && exec "$@"'
    with_own_tmp = ["unshare", "--mount", "sh", "-c", script, "sh"]
    argv = ["/proc/self/fd/3", "-logtostderr", "server", *options.split()]
    return Process("s3", argv, folder, with_own_tmp)
