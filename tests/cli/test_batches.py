"""--batch, and what becomes of an output file when a run does not finish."""

import contextlib
import os
import pty
import re
import resource
import signal
import subprocess
import unittest
from pathlib import Path

from harness import PROGRAM, ProgramTest, npy, symbol

ROWS = [[i, 2 * i] for i in range(7)]
LOGITS = [[a, b, a + b - 10] for a, b in ROWS]
RUN = "run net --output fc --input "


def flat(rows):
    return [value for row in rows for value in row]


def table(text):
    header, *lines = text.splitlines()
    return header, [[float(cell) for cell in line.split(",")] for line in lines]


class BatchTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("rows.npy", npy([7, 2], flat(ROWS)))
        self.write("rows.csv", "a,b\n" + "".join(f"{a},{b}\n" for a, b in ROWS))

    @contextlib.contextmanager
    def started(self, line, **options):
        with subprocess.Popen([PROGRAM, *line.split()], cwd=self.folder, **options) as process:
            try:
                yield process
            finally:
                process.kill()


class Batches(BatchTest):
    def test_every_source_at_every_size(self):
        by_columns = npy([7, 2], flat(zip(*ROWS, strict=True)), "<f8").replace(b"False", b"True ")
        self.write("fortran.npy", by_columns)
        self.write("rows.json", str(ROWS))
        self.write_npz("rows.npz", data=npy([7, 2], flat(ROWS), "<i8"))
        for name in ("rows.npy", "fortran.npy", "rows.csv", "rows.json", "rows.npz"):
            for size in (1, 3, 7, 100):
                with self.subTest(name=name, size=size):
                    printed = self.call(f"{RUN}{name} --batch {size}").stdout
                    self.assertEqual(table(printed), ("fc_output_0,fc_output_1,fc_output_2", LOGITS))

    def test_every_destination(self):
        for batch in ("", " --batch 3"):
            self.call(RUN + "rows.csv --save out.csv" + batch)
            self.assertEqual(table((self.folder / "out.csv").read_text())[1], LOGITS)
            self.call(RUN + "rows.csv --save out.npz" + batch)
            self.assertEqual(self.read_npz("out.npz"), {"fc_output": flat(LOGITS)})
        self.call(RUN + "rows.npy --batch 2 --expect out.npz")
        self.assertEqual(self.json(RUN + "rows.npy --batch 2")["outputs"][0]["shape"], [7, 3])

    def test_standard_input(self):
        for name, given in [("rows.csv", "-"), ("rows.npy", "/dev/stdin")]:
            with self.started(
                f"{RUN}{given} --batch 2", stdin=subprocess.PIPE, stdout=subprocess.PIPE
            ) as process:
                printed, _ = process.communicate((self.folder / name).read_bytes())
            self.assertEqual(table(printed.decode())[1], LOGITS)

    def test_a_fixed_batch_size_is_padded(self):
        dense = ("FullyConnected", "fc", [1, 2, 3], {"num_hidden": 3})
        for shape in [(4, 2), (4, -1)]:
            reshape = ("Reshape", "four", [0], {"shape": shape})
            self.write("net-symbol.json", symbol("data", reshape, "fc_weight", "fc_bias", dense))
            for size in (4, 3, 16):
                done = self.call(f"{RUN}rows.csv --batch {size}")
                self.assertEqual(table(done.stdout)[1], LOGITS)
                self.assertEqual("4 at a time" in done.stderr, size != 4)
            self.assertEqual(self.data("net --input rows.npy --batch 4"), flat(LOGITS))

    def test_outputs_without_rows_run_one_at_a_time(self):
        self.write("total.json", symbol("data", ("sum", "s", [0], {"axis": 0})))
        for size in (1, 2):
            self.assertEqual(
                table(self.call(f"run total.json --input rows.npy --batch {size}").stdout)[1], ROWS
            )

    def test_several_inputs(self):
        self.write("sum.json", symbol("a", "b", "state", ("add_n", "s", [0, 1, 2], {"num_args": 3})))
        line = "run sum.json --input a=rows.npy --input state=zeros --batch 3 --input b="
        self.assertEqual(table(self.call(line + "rows.csv").stdout)[1], [[2 * a, 2 * b] for a, b in ROWS])
        self.refuses(line + "x.npy", "x.npy ends after 1 rows", "rows.npy")

    def test_what_has_no_rows(self):
        self.write("scalar.npy", npy([], [1]))
        self.write("none.npy", npy([0, 2], []))
        self.write("wide.npy", npy([1, 5], [0] * 5))
        self.refuses(RUN + "scalar.npy --batch 2", "scalar")
        self.refuses(RUN + "none.npy --batch 2", "no rows")
        self.refuses(RUN + "zeros --batch 2", "--batch", "--input")
        self.refuses(RUN + "wide.npy --batch 2", "'fc'", "5")

    @unittest.skipIf(b"libasan" in PROGRAM.read_bytes(), "AddressSanitizer holds on to freed memory")
    def test_memory_does_not_grow_with_the_rows(self):
        self.write("total.json", symbol("data", ("sum", "s", [0], {"axis": 1})))
        rows = 1000
        for given, start, block in [
            ("/dev/stdin", npy([99 * rows, 250], []), bytes(rows * 1000)),
            ("-", b"", (b"0," * 49 + b"0" * 900 + b"\n") * rows),
        ]:
            line = f"run total.json --input {given} --batch 64 --save out.csv"
            with self.started(line, stdin=subprocess.PIPE) as process:
                process.stdin.write(start)
                peaks = []
                for megabytes in (2, 20):
                    process.stdin.write(block * megabytes)
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peaks.append(int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]))
            self.assertLess(peaks[1] - peaks[0], 1000)

    def test_outputs_of_one_name_get_columns_of_their_own(self):
        nodes = ["x", ("_copy", "y", [0], {})]
        self.write("same.json", symbol(*nodes, "y_output_2", heads=[1, 1, 2, 1]))
        self.write("one.csv", "5\n")
        printed = self.call("run same.json --input x=one.csv --input y_output_2=one.csv --batch 1").stdout
        self.assertEqual(table(printed)[0], "y_output,y_output_1,y_output_2,y_output_3")

    def test_progress_only_on_a_terminal(self):
        screen, terminal = pty.openpty()
        with self.started(RUN + "rows.npy --batch 2 --save out.csv", stderr=terminal) as process:
            os.close(terminal)
            self.assertEqual(process.wait(), 0)
        self.assertRegex(os.read(screen, 4096).decode(), r"^\[#{6}-{18}\]  29%  2 rows")
        os.close(screen)
        self.assertEqual(self.call(RUN + "rows.npy --batch 2 --save out.csv").stderr, "")


class Interruptions(BatchTest):
    OUTPUTS = ("out.csv", "out.npz", "out.dot")

    def setUp(self):
        super().setUp()
        for name in self.OUTPUTS:
            self.write(name, "older")
        self.write("long.csv", "1,2\n" * 50000)
        self.files = sorted(os.listdir(self.folder))

    def tearDown(self):
        self.assertEqual([(self.folder / name).read_text() for name in self.OUTPUTS], ["older"] * 3)
        self.assertEqual(sorted(os.listdir(self.folder)), self.files)

    def test_a_bad_line(self):
        self.write("long.csv", "1,2\n" * 5000 + "1,x\n")
        for name in ("out.csv", "out.npz"):
            self.refuses(f"{RUN}long.csv --batch 100 --save {name}", "line 5001")

    def test_no_room(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        for line in (
            RUN + "long.csv --batch 100 --save out.csv",
            RUN + "long.csv --batch 100 --save out.npz",
            RUN + "long.csv --save out.npz",
            "inspect net --dot out.dot",
        ):
            with self.started(line, preexec_fn=limit_files, stderr=subprocess.PIPE) as process:
                self.assertIn(b"File too large", process.communicate()[1])
            self.assertEqual(process.returncode, 1)
        with open("/dev/full", "w") as full:
            self.assertIn("No space", self.call(RUN + "long.csv --batch 100", 1, stdout=full).stderr)

    def test_signals(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            with self.started(
                RUN + "- --batch 100 --save out.csv",
                stdin=subprocess.PIPE,
                preexec_fn=lambda number=number: signal.signal(number, signal.SIG_DFL),
            ) as process:
                # More than a pipe and the reader hold, so some results have been written when this returns.
                process.stdin.write(b"1,2\n" * 100000)
                process.stdin.flush()
                process.send_signal(number)
                self.assertEqual(process.wait(), -number)

    def test_a_closed_pipe(self):
        with self.started(
            RUN + "long.csv --batch 100", stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            process.stdout.readline()
            process.stdout.close()
            self.assertEqual((process.wait(), process.stderr.read()), (-signal.SIGPIPE, b""))
