"""Writes an OCI layout whose only program is busybox. Its second layer removes a file."""

import gzip
import hashlib
import io
import json
import shutil
import sys
import tarfile
from pathlib import Path

layout = Path(sys.argv[1])
(layout / "blobs/sha256").mkdir(parents=True)


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def store(kind, data):
    (layout / "blobs" / digest(data).replace(":", "/")).write_bytes(data)
    media_type = f"application/vnd.oci.image.{kind}"
    return {"mediaType": media_type, "digest": digest(data), "size": len(data)}


def layer(files, links=()):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            tar.addfile(entry, io.BytesIO(data))
        for name in links:
            entry = tarfile.TarInfo(f"bin/{name}")
            entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(entry)
    return packed.getvalue()


busybox = Path(shutil.which("busybox")).read_bytes()
applets = "sh cat grep head httpd id ls mkdir nproc pwd rm sleep stat wget".split()
layers = [
    layer({"bin/busybox": busybox, "srv/removed": b"", "srv/kept": b"kept\n"}, applets),
    layer({"srv/.wh.removed": b""}),
]
config = {
    "architecture": "amd64",
    "os": "linux",
    "config": {"Env": ["PATH=/bin", "FRUIT=a=plum"], "WorkingDir": "/srv", "Cmd": ["false"]},
    "rootfs": {"type": "layers", "diff_ids": [digest(each) for each in layers]},
}
manifest = {
    "schemaVersion": 2,
    "config": store("config.v1+json", json.dumps(config).encode()),
    "layers": [store("layer.v1.tar+gzip", gzip.compress(each, 1)) for each in layers],
}
index = {
    "schemaVersion": 2,
    "manifests": [store("manifest.v1+json", json.dumps(manifest).encode())],
}
(layout / "index.json").write_text(json.dumps(index))
(layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
