"""matrices/download, against a mirror in a local folder."""

import gzip
import io
import sys
import tarfile

import support

BANNER = b"%%MatrixMarket matrix coordinate real symmetric\n% a stand-in\n"


def identity(rows):
    entries = "".join(f"{i} {i} 1\n" for i in range(1, rows + 1))
    return BANNER + f"{rows} {rows} {rows}\n{entries}".encode()


class Download(support.CommandTest):
    def publish(self, group, name, files):
        path = self.folder / "mirror" / group / f"{name}.tar.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(path, "w:gz") as archive:
            for file, content in files.items():
                member = tarfile.TarInfo(f"{name}/{file}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return path

    def download(self, *arguments):
        places = ["--source", (self.folder / "mirror").as_uri(), "--out", self.folder / "out"]
        script = support.ROOT / "matrices/download"
        return support.launch(sys.executable, script, *places, *arguments)

    def downloaded(self):
        return sorted(path.name for path in self.folder.glob("out/*"))

    def test_a_download_can_be_solved_by_name_and_is_not_repeated(self):
        files = {"nos4.mtx": identity(100), "nos4_b.mtx": b"2\n" * 100, "nos4_coord.mtx": b""}
        archive = self.publish("HB", "nos4", files)
        self.assertEqual(self.download("nos4").returncode, 0)
        self.assertEqual(self.downloaded(), ["nos4.mtx.gz", "nos4_b.mtx.gz"])
        matrix = gzip.decompress((self.folder / "out/nos4.mtx.gz").read_bytes())
        self.assertEqual(matrix, identity(100))
        environment = {"RPCG_MATRIX_PATH": f"{self.folder}/absent::{self.folder}/out"}
        report = self.report("solve", "nos4", "-rhs", "nos4_b", env=environment)
        self.assertEqual((report["rows"], report["iterations"]), (100, 1))
        archive.unlink()
        self.assertEqual(self.download("nos4").returncode, 0)

    def test_bad_downloads_leave_nothing_and_do_not_stop_the_others(self):
        self.publish("HB", "nos1", {"nos1.mtx": identity(3)})
        self.publish("HB", "nos6", {"nos6.rb": b""})
        cut = self.publish("HB", "nos7", {"nos7.mtx": identity(729)})
        cut.write_bytes(cut.read_bytes()[:-4])
        self.publish("FIDAP", "ex5", {"ex5.mtx": identity(27)})
        result = self.download("nos1", "nos4", "nos6", "nos7", "ex5")
        self.assertEqual(result.returncode, 1)
        self.assertEqual(self.downloaded(), ["ex5.mtx.gz"])
        for phrase in ["nos1: the matrix is not 237 x 237", "nos4: ", "holds no nos6/", "nos7: "]:
            self.assertIn(phrase, result.stderr)

    def test_names_come_from_the_catalogue(self):
        self.assertRegex(self.download("--list").stdout, r"bcsstk18 +HB +11948 rows")
        result = self.download("bcsstk99")
        self.assertEqual(result.returncode, 2)
        self.assertIn("not in the catalogue", result.stderr)


if __name__ == "__main__":
    support.main()
