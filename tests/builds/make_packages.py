"""Fills a folder with one small package for each of pip, npm and apt, by host and path."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path


def write(path: Path, contents: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(contents)


def make_wheel(site: Path) -> None:
    name = "plum-1.0-py3-none-any.whl"
    write(site / "simple/plum/index.html", f'<a href="/{name}">{name}</a>')
    with zipfile.ZipFile(site / name, "w") as wheel:
        wheel.writestr("plum.py", "print('plum from pip')")
        wheel.writestr(
            "plum-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: plum\nVersion: 1.0\n"
        )
        wheel.writestr("plum-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("plum-1.0.dist-info/RECORD", "")


def make_npm_package(site: Path) -> None:
    manifest = {"name": "@plum/core", "version": "1.0.0"}
    release = {**manifest, "dist": {"tarball": "https://npm.test/core.tgz"}}
    listing = {**manifest, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
    write(site / "@plum%2fcore", json.dumps(listing))
    files = {"package.json": json.dumps(manifest), "index.js": "console.log('plum from npm')"}
    with tarfile.open(site / "core.tgz", "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))


def make_deb(site: Path) -> None:
    control = (
        "Package: plum\nVersion: 1.0\nArchitecture: all\nMaintainer: Plum\nDescription: plum\n"
    )
    site.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "plum"
        write(root / "DEBIAN/control", control)
        write(root / "usr/share/plum", "plum from apt\n")
        (root / "DEBIAN").chmod(0o755)
        subprocess.run(
            ["dpkg-deb", "--root-owner-group", "-b", root, site / "plum.deb"], check=True
        )
    deb = (site / "plum.deb").read_bytes()
    digest = hashlib.sha256(deb).hexdigest()
    write(site / "Packages", f"{control}Filename: plum.deb\nSize: {len(deb)}\nSHA256: {digest}\n")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    make_wheel(folder / "pypi.test")
    make_npm_package(folder / "npm.test")
    make_deb(folder / "apt.test")
