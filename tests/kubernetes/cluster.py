"""A Kubernetes cluster of one node. It takes over its machine, so it is for the emulated host."""

import json
import os
from pathlib import Path

from apiserver import CERTIFICATE, FOLDER, end_of_log, kubectl, start, start_apiserver
from harness import attempt, run, wait_for
from namespaces import add_bridge, ip

ADDRESS = "10.244.0.1"
PATIENCE = 900  # Seconds, for each step.
# To import the images takes many minutes, so they are on the disk that is kept.
_IMAGES = Path("/run/disk/containerd")

_CONTAINERD = f"""version = 2
root = "{_IMAGES}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/servers:latest"
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{FOLDER}/cni"}}
"""
_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "type": "bridge",
    "bridge": "cni0",
    "isDefaultGateway": True,
    "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"},
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "clusterDNS": [ADDRESS],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "runtimeRequestTimeout": "10m",
    # Emulation would use up any quota.
    "cpuCFSQuota": False,
    "localStorageCapacityIsolation": False,
}
_COREFILE = f""". {{
  bind {ADDRESS}
  kubernetes cluster.local {{
    kubeconfig {FOLDER}/kubeconfig test
  }}
}}
"""


def _prepare_machine():
    run("hostname", "node")
    run("modprobe", "--all", "br_netfilter", "veth", "nf_conntrack")
    run("sysctl", "net.ipv4.ip_forward=1")
    add_bridge("cni0", ADDRESS)
    ip("route add default dev cni0")
    (FOLDER / "kubelet").mkdir()
    run("mount", "--mkdir", "--bind", FOLDER / "kubelet", "/var/lib/kubelet")


def _start_containerd(images):
    (FOLDER / "cni").mkdir()
    (FOLDER / "cni/pods.conf").write_text(json.dumps(_NETWORK))
    (FOLDER / "containerd.toml").write_text(_CONTAINERD)
    imported = _IMAGES / f"imported-{images.stat().st_mtime:.0f}"
    if not imported.exists():
        run("rm", "-rf", _IMAGES)
    start("containerd", "--config=containerd.toml")
    wait_for(lambda: attempt("ctr", "version").returncode == 0, lambda: end_of_log("containerd"))
    if not imported.exists():
        ctr("images", "import", images)
        imported.touch()


def _add_volumes(count):
    for number in range(count):
        folder = FOLDER / f"volume-{number}"
        folder.mkdir()
        spec = {
            "capacity": {"storage": "2Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(folder)},
            "nodeAffinity": {
                "required": {
                    "nodeSelectorTerms": [
                        {"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]}
                    ]
                }
            },
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "spec": spec}
        kubectl("create", "-f-", input=json.dumps({**volume, "metadata": {"name": folder.name}}))


def ctr(*arguments):
    return run("ctr", "--namespace=k8s.io", *arguments)


def start_cluster(images, volumes):
    assert Path("/run/disk").is_mount(), "This runs only in tools/emulated_host.sh."
    _prepare_machine()
    _start_containerd(images)
    start_apiserver(ADDRESS, "--kubelet-preferred-address-types=InternalIP", patience=PATIENCE)

    access = f"--kubeconfig={os.environ['KUBECONFIG']}"
    alone = [access, "--leader-elect=false", "--secure-port=0"]
    start(
        "kube-controller-manager",
        *alone,
        f"--root-ca-file={CERTIFICATE}",
        "--node-monitor-grace-period=10m",
    )
    start("kube-scheduler", *alone)
    (FOLDER / "kubelet.json").write_text(json.dumps(_KUBELET))
    start("kubelet", access, "--config=kubelet.json", f"--node-ip={ADDRESS}")
    start("kube-proxy", access, "--conntrack-max-per-core=0")
    (FOLDER / "Corefile").write_text(_COREFILE)
    start("coredns")
    _add_volumes(volumes)

    within = f"--timeout={PATIENCE}s"
    kubectl("wait", "--for=create", "node/node", within)
    kubectl("wait", "--for=condition=Ready", "node/node", within)
