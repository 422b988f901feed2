"""A real kube-apiserver, with its files and logs in the temporary folder."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from harness import attempt, run, wait_for
from release import NAMESPACE

FOLDER = Path(tempfile.gettempdir())
CERTIFICATE = FOLDER / "apiserver.crt"

APISERVER = """kube-apiserver --etcd-servers=http://127.0.0.1:2379 --allow-privileged
    --tls-cert-file=apiserver.crt --tls-private-key-file=apiserver.key
    --token-auth-file=tokens --authorization-mode=RBAC
    --service-account-issuer=https://cluster.test --service-cluster-ip-range=10.96.0.0/16
    --service-account-key-file=apiserver.key --service-account-signing-key-file=apiserver.key"""
CERTIFY = """openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=cluster.test
    -keyout apiserver.key -out apiserver.crt -addext"""


def kubectl(*arguments, **options):
    return run("kubectl", "--namespace", NAMESPACE, *arguments, **options)


def start(program, *arguments):
    with (FOLDER / f"{program}.log").open("w") as log:
        subprocess.Popen([program, *arguments], cwd=FOLDER, stdout=log, stderr=log)


def end_of_log(program):
    return (FOLDER / f"{program}.log").read_text(errors="replace")[-4000:]


def start_apiserver(address, *options, patience=120):
    """Also makes the release's namespace, and points KUBECONFIG at the server."""
    run(*CERTIFY.split(), f"subjectAltName=IP:{address},IP:10.96.0.1", cwd=FOLDER)
    (FOLDER / "tokens").write_text("token,admin,admin,system:masters\n")
    server = {"server": f"https://{address}:6443", "certificate-authority": str(CERTIFICATE)}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": "token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    (FOLDER / "kubeconfig").write_text(json.dumps(config))
    os.environ.update(KUBECONFIG=str(FOLDER / "kubeconfig"), KUBECACHEDIR=str(FOLDER / "cache"))

    start("etcd", "--data-dir=etcd")
    start(
        *APISERVER.split(), f"--bind-address={address}", f"--advertise-address={address}", *options
    )
    ready = ["curl", "--fail", "--cacert", CERTIFICATE, server["server"] + "/readyz"]
    wait_for(
        lambda: attempt(*ready).returncode == 0, lambda: end_of_log("kube-apiserver"), patience
    )
    kubectl("create", "namespace", NAMESPACE)
