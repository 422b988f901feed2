"""Network rules and secrets. Both hosts are the mock origin, which echoes two request headers."""

import json
import unittest

import e2b
from e2b import ALL_TRAFFIC, Sandbox, Secret
from plain_http import control, eventually


def get(sandbox, *urls):
    """The first words of each answer."""
    script = "curl -s -w '|' " + " ".join(urls) + " || true"
    return [text[:40] for text in sandbox.commands.run(script).stdout.split("|")[:-1]]


class Network(unittest.TestCase):
    def test_rules_from_the_default_to_injection(self):
        sandbox = Sandbox.create(timeout=900)
        self.addCleanup(sandbox.kill)
        self.assertEqual(get(sandbox, "http://api.test/default"), ["(none) (none)"])

        sandbox.update_network({"deny_out": ["11.0.0.0/24"]})
        self.assertIn("refused", get(sandbox, "http://api.test/denied")[0])
        sandbox.update_network({"deny_out": ["11.0.0.0/24"], "allow_out": ["11.0.0.2"]})
        spared, denied = get(sandbox, "http://api.test/spared", "http://11.0.0.3/denied")
        self.assertEqual((spared, "refused" in denied), ("(none) (none)", True))

        Secret.create("Key", "first")
        self.assertEqual(Secret.update("key", "stored-Zq81x").version, 2)
        headers = {"Authorization": "Bearer literal-Zq81x", "X-Key": Secret.fill("Key")}
        sandbox.update_network(
            {
                "deny_out": [ALL_TRAFFIC],
                "allow_out": ["api.test", "other.test"],
                "rules": {"api.test": [{"transform": {"headers": headers}}]},
            }
        )
        injected, other, denied = get(
            sandbox,
            "https://api.test/injected",
            "https://other.test/other",
            "http://npm.test/denied",
        )
        self.assertEqual((injected, other), ("Bearer ************* ************", "(none) (none)"))
        self.assertIn("refused", denied)
        self.assertEqual(sandbox.get_info().network["allow_out"], ["api.test", "other.test"])
        path = f"/sandboxes/{sandbox.sandbox_id}"
        self.assertNotIn("Zq81x", json.dumps([control("GET", path), control("GET", "/secrets")]))
        eventually(lambda: "npm.test" in json.dumps(control("GET", path + "/logs")))

        [fork] = sandbox.fork(timeout=900)
        self.addCleanup(fork.kill)
        self.assertEqual(get(fork, "https://api.test/forked"), [injected])

    def test_secrets(self):
        made = Secret.create("listed", "value", metadata={"a": "b"})
        self.assertRaisesRegex(Exception, "exists already", Secret.create, "listed", "again")
        self.assertEqual(Secret.update(made.secret_id, "next").metadata, {"a": "b"})
        self.assertIn("listed", [each.name for each in Secret.list().next_items()])
        self.assertEqual((Secret.destroy("listed"), Secret.destroy("listed")), (True, False))
        self.assertRaises(e2b.SecretNotFoundException, Secret.get_info, "listed")


unittest.main()
