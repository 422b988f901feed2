"""The script that gives Bulkhead its AppArmor profile, in a root that only looks like Ubuntu's."""

import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "packaging/allow_user_namespaces.sh"
PARSER = '#!/bin/sh\ntest ! -e /tmp/refuse && { echo "$*"; cat; } >>/tmp/parsed'


class AllowUserNamespaces(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for folder in ("etc/apparmor.d", "proc/sys/kernel", "sys/kernel/security/apparmor", "tmp"):
            (self.root / folder).mkdir(parents=True)
        self.ban = self.root / "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
        self.ban.write_text("1\n")
        (self.root / "tmp/apparmor_parser").write_text(PARSER)
        (self.root / "tmp/apparmor_parser").chmod(0o755)
        self.profile = self.root / "etc/apparmor.d/kit"

    def succeeds(self, *arguments):
        argv = ["bwrap", "--bind", self.root, "/", "--dev", "/dev"]
        for shown in ("/usr", "/bin", "/lib", "/lib64"):
            argv += ["--ro-bind", shown, shown]
        argv += ["--ro-bind", SCRIPT, "/script", "--setenv", "PATH", "/tmp:/usr/bin", "/script"]
        return subprocess.run([*argv, *arguments], input=b"").returncode == 0

    def test_loads_and_keeps_a_profile_once_and_removes_it(self):
        self.assertFalse(self.succeeds("--done", "kit", "/opt/a kit"))
        self.assertTrue(self.succeeds("kit", "/opt/a kit"))
        self.assertTrue(self.succeeds("kit", "/opt/a kit"))
        text = self.profile.read_text()
        self.assertIn('profile kit "/opt/a kit" flags=(unconfined) {\n  userns,', text)
        self.assertEqual((self.root / "tmp/parsed").read_text(), f"--replace\n{text}")
        self.assertTrue(self.succeeds("--done", "kit", "/opt/a kit"))
        self.assertFalse(self.succeeds("--done", "kit", "/opt/moved"))
        self.assertTrue(self.succeeds("--remove", "kit"))
        self.assertFalse(self.profile.exists())

    def test_keeps_no_profile_that_is_refused(self):
        (self.root / "tmp/refuse").touch()
        self.assertFalse(self.succeeds("kit", "/opt/kit"))
        self.assertFalse(self.profile.exists())

    def test_does_nothing_without_the_ban(self):
        self.ban.unlink()
        self.assertTrue(self.succeeds("--done", "kit", "/opt/kit"))
        self.assertTrue(self.succeeds("kit", "/opt/kit"))
        self.assertFalse(self.profile.exists())


if __name__ == "__main__":
    unittest.main()
