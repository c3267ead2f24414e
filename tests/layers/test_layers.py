"""The sources keep to the layers that docs/architecture.md lists."""

import re
import unittest

from support import ROOT, main

LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
LIBRARY = {"kernels", "linear", "pcg", "detect", "inject", "ksp", "survive"}


def includes(layer):
    for source in (ROOT / "src" / layer).rglob("*.[chi]*"):
        for header in re.findall(r'^#include "(\w+/.+)"', source.read_text(), re.M):
            yield source.name, header


class Layers(unittest.TestCase):
    def test_the_page_lists_every_folder(self):
        self.assertCountEqual(LAYERS, [folder.name for folder in (ROOT / "src").iterdir()])

    def test_a_folder_uses_only_those_above_it(self):
        for place, layer in enumerate(LAYERS):
            for source, header in includes(layer):
                self.assertIn(header.split("/")[0], LAYERS[: place + 1], source)

    def test_the_command_uses_the_library_through_its_public_headers(self):
        for layer in LAYERS[LAYERS.index("problems") :]:
            for source, header in includes(layer):
                self.assertNotIn(header.split("/")[0], LIBRARY, source)


if __name__ == "__main__":
    main()
