"""What the manual points at exists, and so do the pages that the sources point at."""

import os
import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https:)(.+?)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def sources():
    for folder, below, names in os.walk(ROOT):
        below[:] = [name for name in below if not re.match(r"\.|build$|node_modules$", name)]
        for name in names:
            if name.endswith((".cc", ".h", ".proto", ".service", ".sh", ".toml", ".yaml")):
                yield Path(folder, name)


class Manual(unittest.TestCase):
    def test_every_link_leads_to_a_file_and_a_heading(self):
        broken = [
            f"{page.relative_to(ROOT)}: {link}"
            for page in PAGES
            for link, target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))
        ]
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        listed = {target for _, target, _ in links(PAGES[0])}
        self.assertEqual(set(PAGES[1:]) - listed, set())

    def test_sources_name_only_pages_that_exist(self):
        page = re.compile(r"docs/[\w/-]+\.md")
        named = {name for source in sources() for name in page.findall(source.read_text())}
        self.assertIn("docs/guides/jobs.md", named)
        self.assertEqual({name for name in named if not (ROOT / name).exists()}, set())

    def test_each_defence_of_the_gateway_names_tests_that_exist(self):
        code = "".join(source.read_text() for source in ROOT.glob("tests/**/*.cc"))
        defined = set(re.findall(r"\((\w+),\s+(\w+)[,)]", code))
        page = prose(ROOT / "docs/operations/security.md")
        named = set(re.findall(r"`([A-Z]\w+)\.([A-Z]\w+)`", page))
        self.assertGreater(len(named), 24)
        self.assertEqual(named - defined, set())


if __name__ == "__main__":
    unittest.main()
