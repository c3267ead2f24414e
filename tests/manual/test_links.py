"""Every relative link in the manual leads to a file, and to a place in it, that exists."""

import re
import unittest
from collections import Counter
from urllib.parse import unquote

from support import ROOT, main

DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.glob("*.md"), *ROOT.glob("tests/*/*.md")]


def prose(page):
    """Without the blocks of code, where # begins no heading and ]( no link."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    targets = re.findall(r"\]\(([^)\s]+)[^)]*\)", text)
    return [unquote(target) for target in targets if not re.match(r"\w+:", target)]


def anchors(page):
    """As GitHub makes them from headings, and those that are written out."""
    found, seen = set(re.findall(r'<a id="([^"]+)"', prose(page))), Counter()
    for heading in re.findall(r"^#+ (.+)", prose(page), re.M):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        anchor = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
        found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return found


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


class Links(unittest.TestCase):
    def test_every_link_resolves(self):
        every = [(page, link) for page in PAGES for link in links(page)]
        self.assertGreater(len(every), 100)
        broken = [f"{page.name}: {link}" for page, link in every if not resolves(page, link)]
        self.assertFalse(broken, "\n" + "\n".join(broken))

    def test_the_contents_list_every_page(self):
        listed = {link.partition("#")[0] for link in links(DOCS / "README.md")}
        self.assertEqual({page.name for page in DOCS.glob("*.md")} - listed, {"README.md"})


main()
