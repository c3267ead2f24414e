"""rpcg-plot, and the command that redraws the paper's evaluation."""

import sys

from support import BUILD, ROOT, CommandTest, launch, main

PLOT = ROOT / "bench" / "rpcg-plot"


class Plot(CommandTest):
    def test_the_papers_evaluation_is_drawn_even_after_a_spreadsheet_saved_it(self):
        rows = launch(BUILD / "bin" / "paper_results", 2).stdout
        (self.folder / "paper.csv").write_text(rows, encoding="utf-8-sig", newline="\r\n")
        result = launch(sys.executable, PLOT, self.folder, "--format", "svg")
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(len(list(self.folder.glob("paper_*.svg"))), 5)
        self.assertIn("Where each mode wins", (self.folder / "paper_map.svg").read_text())

    def test_a_file_of_a_later_version_is_refused(self):
        (self.folder / "paper.csv").write_text("version,figure\n2,map\n")
        result = launch(sys.executable, PLOT, self.folder)
        self.assertEqual(result.returncode, 2)
        self.assertIn("paper.csv: version 2", result.stderr)


main()
