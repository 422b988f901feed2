"""Installs Bulkhead in both ways and runs a job with each, as root and as an ordinary user.

Usage: install_test.py BUILD_FOLDER [TEST...]

It runs as root, in a mount namespace in which the system's folders are overlays, so this machine
stays as it is. The checkout and the cache are hidden from what was installed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bulkhead"
NOBODY_IN_PARTICULAR = 54321  # It has no account.


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{argv} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def setUpModule():
    run("ip", "link", "set", "lo", "up")
    # So that the package's scripts find no systemd to give orders to.
    run("mount", "-t", "tmpfs", "-o", "mode=0755", "tmpfs", "/run")


class Installed:
    """What must hold however `self.binary` got there."""

    @classmethod
    def scratch(cls):
        folder = Path(tempfile.mkdtemp(prefix="bulkhead-install-"))
        cls.addClassCleanup(shutil.rmtree, folder)
        folder.chmod(0o755)
        return folder

    @classmethod
    def mount(cls, *arguments):
        run("mount", *arguments)
        cls.addClassCleanup(run, "umount", "--lazy", arguments[-1])

    @classmethod
    def discard_changes_to(cls, folder):
        options = f"lowerdir={folder},upperdir={cls.scratch()},workdir={cls.scratch()}"
        cls.mount("-t", "overlay", "-o", options, "overlay", folder)

    @classmethod
    def hide_the_checkout(cls):
        for folder in (ROOT, CACHE):
            cls.mount("-t", "tmpfs", "tmpfs", folder)

    def check_job_as(self, user):
        home = self.scratch()
        os.chown(home, user, user)
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        variables = {"HOME": str(home), "PATH": f"{self.binary.parent}:/usr/bin"}
        output = run(*become, "bulkhead", "run", "-c", "print(6*7)", env=variables, cwd=home)
        self.assertEqual(output.splitlines()[0], "42")
        self.assertFalse((home / ".cache/bulkhead/images").exists(), "it built an image")

    def test_root_runs_a_job(self):
        self.check_job_as(0)

    def test_ordinary_user_runs_a_job(self):
        self.check_job_as(NOBODY_IN_PARTICULAR)


class Package(Installed, unittest.TestCase):
    binary = Path("/usr/bin/bulkhead")

    @classmethod
    def setUpClass(cls):
        for folder in ("/etc", "/usr", "/var"):
            cls.discard_changes_to(folder)
        run("dpkg", "--install", max(BUILD.glob("bulkhead_*.deb"), key=os.path.getmtime))
        cls.hide_the_checkout()

    def test_depends_on_its_libraries_and_on_what_runs_a_vm(self):
        depends = run("dpkg-query", "--show", "--showformat=${Depends}", "bulkhead")
        for package in ("libhiredis", "libprotobuf", "libuv1", "bubblewrap", "qemu-system-x86"):
            self.assertIn(package, depends)

    def test_each_shell_has_its_completion_where_it_looks(self):
        for shell, path in {
            "bash": "bash-completion/completions/bulkhead",
            "fish": "fish/vendor_completions.d/bulkhead.fish",
            "zsh": "zsh/vendor-completions/_bulkhead",
        }.items():
            installed = Path("/usr/share", path).read_text()
            self.assertEqual(installed, run(self.binary, "completion", shell))

    @unittest.skipUnless(shutil.which("systemd-analyze"), "needs systemd-analyze")
    def test_systemd_finds_no_fault_in_the_units(self):
        files = run("dpkg", "--listfiles", "bulkhead").split()
        units = [file for file in files if file.endswith(".service")]
        self.assertEqual(len(units), 5)
        self.assertEqual(run("systemd-analyze", "verify", *units), "")


class Clone(Installed, unittest.TestCase):
    """Of the last commit."""

    @classmethod
    def setUpClass(cls):
        source, prefix = cls.scratch(), cls.scratch()
        cls.discard_changes_to(CACHE.parent)  # It may be another user's.
        run("git", "clone", f"file://{ROOT}", source)
        # At the checkout's path, which is in the precompiled header, or ccache would have nothing.
        run("mount", "--bind", source, ROOT)
        run(ROOT / "dev", "build")
        run("cmake", "--install", ROOT / "build", "--prefix", prefix)
        run("umount", ROOT)
        cls.binary = prefix / "bin/bulkhead"
        cls.hide_the_checkout()


if __name__ == "__main__":
    if os.getpid() != 1:
        unshare = ["unshare", "--mount", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
        os.execvp("unshare", [*unshare, sys.executable, "-B", *sys.argv])
    BUILD = Path(sys.argv.pop(1)).resolve()
    os.chdir("/")
    unittest.main(verbosity=2)
