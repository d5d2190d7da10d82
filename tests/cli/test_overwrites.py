"""No command writes over a file that it reads, and a model does not change with its file."""

import os
import shutil
import subprocess

from harness import PROGRAM, WEIGHTS, ProgramTest, params


class Sources(ProgramTest):
    def contents(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def assert_spared(self, *lines):
        before = self.contents()
        for line in lines:
            with self.subTest(line):
                self.refuses(line, "would destroy")
                self.assertEqual(self.contents(), before)

    def test_every_option_by_every_kind_of_path(self):
        (self.folder / "here").symlink_to(".")
        for number, name in enumerate(["net-symbol.json", "net-0001.params", "x.npy"]):
            (self.folder / f"soft{number}").symlink_to(name)
            os.link(self.folder / name, self.folder / f"hard{number}")
            for command in ("compile net -o", "inspect net --dot", "bench net --runs 1 --profile"):
                self.assert_spared(f"{command} here/{name} --input x.npy")
            self.assert_spared(*(f"run net --input x.npy --save {kind}{number}" for kind in ("soft", "hard")))

    def test_every_kind_of_source(self):
        self.call("run net --input x.npy --save ref.npz")
        self.call("compile net -o net.sgm")
        self.write("rows.csv", "1,2\n")
        self.write("labels", "a\nb\nc\n")
        self.write("other.params", params(WEIGHTS))
        self.write("dump/steps.txt", "1,2\n")
        self.write("model-shapes.json", '[{"name": "data", "shape": [1, 2]}]')
        for name in ("net-symbol.json", "net-0001.params"):
            self.write("parts/" + name, (self.folder / name).read_bytes())
        shutil.make_archive(self.folder / "packed/net", "zip", self.folder / "parts")
        self.assert_spared(
            "run net --input x.npy --expect ref.npz --save ref.npz",
            "run net --input rows.csv --batch 1 --save rows.csv",
            "run net --input x.npy --labels labels --save labels",
            "compile net --params other.params -o other.params",
            "compile net -o model-shapes.json",
            "compile net.sgm -o net.sgm",
            "compile packed/net.zip -o packed/net.zip",
            "compile packed -o packed/net.zip",
            "compile net --input dump/steps.txt --emit dump -o new.sgm",
        )
        with (self.folder / "rows.csv").open("a") as appended:
            self.assertIn("would destroy", self.call("run net --input rows.csv", 1, stdout=appended).stderr)

    def test_a_compiled_file_is_overwritten_during_a_run(self):
        self.call("compile net --output fc --shape 1x2 -o net.sgm")
        line = [PROGRAM, "run", "net.sgm", "--input", "-", "--batch", "100", "--save", "out.csv"]
        with subprocess.Popen(line, cwd=self.folder, stdin=subprocess.PIPE) as process:
            process.stdin.write(b"1,2\n" * 50000)  # more than the pipe and the reader hold
            process.stdin.flush()
            with (self.folder / "net.sgm").open("r+b") as file:
                file.write(bytes((self.folder / "net.sgm").stat().st_size))
            process.communicate(b"1,2\n" * 1001)
        self.assertEqual(process.returncode, 0)
        self.assertEqual((self.folder / "out.csv").read_text().splitlines()[1:], ["1,2,-7"] * 51001)
