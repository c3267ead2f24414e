"""rpcg-plot in unfriendly surroundings. The tests of each kind of result draw it too."""

import os
import sys

from support import BUILD, CommandTest, launch, main

PLOT = BUILD / "bin/rpcg-plot"
TRACE = "event,iteration,executed,norm\niteration,1,1,0.5\niteration,2,2,0.1\n"


class Plot(CommandTest):
    def test_a_missing_matplotlib_is_named(self):
        result = launch(sys.executable, "-S", PLOT, self.folder)
        self.assertEqual(result.returncode, 2)
        self.assertRegex(result.stderr, r"^rpcg-plot: .*matplotlib.*not installed.*\n$")

    def test_names_that_are_not_utf8(self):
        folder = self.folder / os.fsdecode(b"r\xe9sultats")
        folder.mkdir()
        (folder / os.fsdecode(b"caf\xe9.csv")).write_text(TRACE)
        strict = {"PYTHONIOENCODING": "utf-8:strict"}
        result = launch(sys.executable, PLOT, folder, "--format", "svg", env=strict)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        picture = folder / os.fsdecode(b"caf\xe9_history.svg")
        self.assertIn("The solve in caf\ufffd.csv", picture.read_text())


if __name__ == "__main__":
    main()
