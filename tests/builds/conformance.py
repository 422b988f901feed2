"""Builds each of dockerfiles/ with Buildah and with Bulkhead, and compares what comes of them.

Usage: conformance.py BULKHEAD BUILDAH [NAME...]      with a registry at 127.0.0.1:5000
"""

import difflib
import functools
import gzip
import http.server
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BULKHEAD, BUILDAH, *ONLY = sys.argv[1:]
DOCKERFILES = Path(__file__).parent / "dockerfiles"
WORK = Path.cwd()
CONTEXT = WORK / "context"
LIST_FILES = """/bin/busybox find / '(' -path /dev -o -path /proc -o -path /sys ')' -prune -o \
  -type d -exec /bin/busybox stat -c '%n %A %u:%g' {} + -o \
  -exec /bin/busybox stat -c '%N %A %u:%g %h' {} + -type f -exec /bin/busybox md5sum {} +"""
# What one or the other adds so that programs can run, and reach a network.
FURNISHINGS = {
    *("/", "/run", "/etc/hostname", "/etc/hosts", "/etc/resolv.conf"),
    *("/etc/ssl", "/etc/ssl/certs", "/etc/ssl/certs/ca-certificates.crt"),
    *("/usr", "/usr/local", "/usr/local/share", "/usr/local/share/ca-certificates"),
    "/usr/local/share/ca-certificates/bulkhead-gateway.crt",
}


def run(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{command}:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def buildah(*arguments):
    storage = ["--root", WORK / "storage", "--runroot", WORK / "run", "--storage-driver", "vfs"]
    return run(BUILDAH, *storage, "--registries-conf", WORK / "registries.conf", *arguments)


def buildah_build(dockerfile, tag, *options):
    policy = ["--signature-policy", WORK / "policy.json", "--format", "docker"]
    policy.append("--identity-label=false")
    limits = ["--network", "host", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=4096:4096"]
    buildah("build", *policy, *limits, "-f", dockerfile, "-t", tag, *options, CONTEXT)


def make_context():
    files = ["a.txt", "b.txt", "with space.txt", "é.txt", "ignored.log", "src/run.sh"]
    for name in [*files, "src/.hidden", "src/lib/c.py", "src/lib/kept.log", "data/deep/er/d"]:
        (CONTEXT / name).parent.mkdir(parents=True, exist_ok=True)
        (CONTEXT / name).write_text(name)
    (CONTEXT / "empty").mkdir()
    for name, mode in {"src/run.sh": 0o755, "src/.hidden": 0o600, "src/lib": 0o750}.items():
        (CONTEXT / name).chmod(mode)
    os.chown(CONTEXT / "b.txt", 500, 500)
    (CONTEXT / "link-to-file").symlink_to("a.txt")
    (CONTEXT / "link-to-folder").symlink_to("src/lib")
    (CONTEXT / "src/inner-link").symlink_to("lib/c.py")
    (CONTEXT / "src/dangling").symlink_to("/nowhere")
    (CONTEXT / ".dockerignore").write_text("**/*.log\n!src/lib/kept.log\n")
    (CONTEXT / "plain.gz").write_bytes(gzip.compress(b"not an archive"))
    for suffix in ("", "gz", "xz"):
        with tarfile.open(CONTEXT / f"packed.tar.{suffix}".rstrip("."), f"w:{suffix}") as tar:
            entry = tarfile.TarInfo("inner/file")
            entry.size, entry.mode, entry.uid, entry.gid = 6, 0o741, 12, 34
            tar.addfile(entry, io.BytesIO(b"packed"))
    shutil.copy(shutil.which("busybox"), CONTEXT)


def make_repository():
    git = ["git", "-C", WORK / "code.git", "-c", "user.name=n", "-c", "user.email=n@example.com"]
    # Buildah applies the context's .dockerignore to what it clones, which Docker does not.
    logs = shutil.ignore_patterns("*.log")
    shutil.copytree(CONTEXT / "src", WORK / "code.git/sub", symlinks=True, ignore=logs)
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "m"], ["tag", "v1"]):
        run(*git, *command)


class Files(http.server.SimpleHTTPRequestHandler):
    """The context, and the repository by git's own protocol."""

    def do_GET(self):
        if not self.path.startswith("/code.git"):
            return super().do_GET()
        path, _, query = self.path.partition("?")
        cgi = {"GIT_PROJECT_ROOT": WORK, "GIT_HTTP_EXPORT_ALL": "", "REQUEST_METHOD": self.command}
        cgi |= {"PATH_INFO": path, "QUERY_STRING": query}
        cgi["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.check_output(["git", "http-backend"], input=body, env=cgi)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

    do_POST = do_GET


def configure_buildah():
    os.environ.update(BUILDAH_ISOLATION="chroot", TMPDIR=str(WORK), HOME=str(WORK))
    os.environ.update(CONTAINERS_CONF=str(WORK / "containers.conf"))
    # It insists on finding this program, which it does not run for the host's network.
    (WORK / "netavark").symlink_to("/bin/false")
    (WORK / "containers.conf").write_text(
        f'[engine]\nhelper_binaries_dir = ["{WORK}"]\n[network]\nnetwork_config_dir = "{WORK}"\n'
    )
    (WORK / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    (WORK / "registries.conf").write_text(
        '[[registry]]\nprefix = "git.test:5000"\nlocation = "127.0.0.1:5000"\ninsecure = true\n'
    )


def push_bases():
    for name in ("box", "service"):
        buildah_build(DOCKERFILES / f"bases/{name}.Dockerfile", name)
        policy = ["--signature-policy", WORK / "policy.json", "--tls-verify=false"]
        buildah("push", *policy, name, f"docker://127.0.0.1:5000/{name}:1")


def described(listing, settings):
    lines = []
    for line in listing.splitlines():
        digest, _, path = line.partition("  /")
        line = f"/{path} {digest}" if path else line
        if line.split()[0] not in FURNISHINGS:
            lines.append(line)
    return sorted(lines) + json.dumps(settings, indent=0, sort_keys=True).splitlines()


def options_for(dockerfile, files_host):
    target = ["--target", "wanted"] if dockerfile.stem == "target" else []
    return [*target, "--build-arg", "GIVEN=given", "--build-arg", f"FILES=http://{files_host}:8099"]


def by_buildah(dockerfile):
    buildah_build(dockerfile, dockerfile.stem, *options_for(dockerfile, "127.0.0.1"))
    config = json.loads(buildah("inspect", "--type", "image", dockerfile.stem))["Docker"]["config"]
    container = buildah("from", "--signature-policy", WORK / "policy.json", dockerfile.stem)
    listing = run("/usr/sbin/chroot", buildah("mount", container), "/bin/sh", "-c", LIST_FILES)
    settings = {
        "env": dict(each.split("=", 1) for each in config["Env"]),
        "user": config["User"] or "root",
        "workdir": config["WorkingDir"] or "/",
        "entrypoint": config["Entrypoint"] or [],
        "cmd": config["Cmd"] or [],
        "labels": config.get("Labels") or {},
        "ports": sorted(config.get("ExposedPorts") or []),
    }
    return described(listing, settings)


def by_bulkhead(dockerfile):
    name = dockerfile.stem
    network = ["--allow", "git.test:5000", "--allow", "git.test:8099", "--no-entrypoint"]
    options = options_for(dockerfile, "git.test")
    run(BULKHEAD, "template", "build", name, CONTEXT, "-f", dockerfile, *network, *options)
    shown = json.loads(run(BULKHEAD, "template", "show", name, "--json"))["versions"][0]["settings"]
    sandbox = run(BULKHEAD, "sandbox", "create", "--template", name)
    as_root = [BULKHEAD, "sandbox", "exec", sandbox, "--user", "root", "--"]
    listing = run(*as_root, "/bin/sh", "-c", LIST_FILES)
    run(BULKHEAD, "sandbox", "delete", sandbox)
    settings = {key: shown[key] for key in ("env", "user", "workdir")}
    settings |= {key: shown["image"][key] for key in ("entrypoint", "cmd", "labels")}
    return described(listing, settings | {"ports": shown["image"]["exposedPorts"]})


def agrees(dockerfile):
    try:
        theirs, ours = by_buildah(dockerfile), by_bulkhead(dockerfile)
        assert len(theirs) > 200, theirs
        report = "\n".join(difflib.unified_diff(theirs, ours, "buildah", "ours", n=0, lineterm=""))
    except RuntimeError as error:
        report = str(error)
    if report:
        print(f"{dockerfile.name}:\n{report}\n")
    return not report


os.umask(0o022)
configure_buildah()
make_context()
make_repository()
push_bases()
handler = functools.partial(Files, directory=CONTEXT)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8099), handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
cases = [each for each in sorted(DOCKERFILES.glob("*.Dockerfile")) if each.stem in ONLY or not ONLY]
with ThreadPoolExecutor(2) as pool:
    agreed = sum(pool.map(agrees, cases))
print(f"{agreed} of {len(cases)} agree")
sys.exit(agreed != len(cases))
