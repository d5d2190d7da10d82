"""`symgraph quantize`. Expected values follow from arithmetic, or are the source framework's."""

import json
import math
import random
import struct
from array import array
from dataclasses import replace

import sgm_file
from harness import ROOT, ProgramTest, npy, params, symbol
from onnx_files import binary, model, node, port, tensor

DIGITS = ROOT / "examples/digits"
WIDTH, ROWS = 64, 40


def noise(seed, count, size=1.0):
    rng = random.Random(seed)
    return list(array("f", (rng.gauss(0, size) for _ in range(count))))


def distance(got, expected):
    return math.dist(got, expected) / math.hypot(*expected)


def product(rows, weight):
    """With a square weight of shape (inputs, outputs)."""
    return [
        sum(x * w for x, w in zip(rows[at : at + WIDTH], weight[column::WIDTH], strict=True))
        for at in range(0, len(rows), WIDTH)
        for column in range(WIDTH)
    ]


def matrix(name, values):
    return tensor(name, [WIDTH, WIDTH], array("f", values).tobytes())


FIRST, SECOND = noise(1, WIDTH * WIDTH), noise(2, WIDTH * WIDTH)
# The unseen rows are a little smaller, so that they stay within the ranges that so few samples give.
SAMPLES, UNSEEN = noise(3, ROWS * WIDTH), noise(4, 3 * WIDTH, 0.8)


class QuantizeTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("samples.npy", npy([ROWS, WIDTH], SAMPLES))
        self.write("unseen.npy", npy([3, WIDTH], UNSEEN))
        self.two_layers(FIRST, SECOND)

    def write_model(self, nodes, *weights):
        self.write("m.onnx", binary(model([*map(node, nodes)], [port("x", "batch", WIDTH)], weights)))

    def two_layers(self, first, second):
        self.write_model(["h = MatMul x a", "y = MatMul h b"], matrix("a", first), matrix("b", second))
        self.expected = product(product(UNSEEN, first), second)

    def quantize(self, options="", source="m.onnx"):
        return self.json(f"quantize {source} -o q.sgm --threads 1 {options}")

    def error(self, options=""):
        return distance(self.data(f"q.sgm --input unseen.npy {options}"), self.expected)

    def sections(self):
        return sgm_file.read((self.folder / "q.sgm").read_bytes())

    def implementations(self, options):
        self.call(f"bench q.sgm {options} --runs 1 --threads 1 --profile trace.json")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        return [
            event["args"]["implementation"] for event in events if "implementation" in event.get("args", {})
        ]


class Modes(QuantizeTest):
    def test_each_mode_is_close_and_not_exact(self):
        for options, mode, bits, least, most in [
            ("--input samples.npy", "static", 8, 0.003, 0.03),
            ("--mode dynamic", "dynamic", 8, 0.003, 0.02),
            ("", "weights", 8, 0.003, 0.012),
            ("--bits 4", "weights", 4, 0.03, 0.14),
        ]:
            report = self.quantize(options)
            self.assertEqual([(w["mode"], w["bits"]) for w in report["weights"]], [(mode, bits)] * 2)
            for how in ("", "--device reference", "--no-pass all"):
                self.assertTrue(least < self.error(how) < most, (options, how, self.error(how)))

    def test_the_report(self):
        report = self.quantize("--input samples.npy")
        self.assertEqual((report["calibration_count"], report["held_out_count"]), (30, 10))
        self.assertEqual(report["file_bytes"], (self.folder / "q.sgm").stat().st_size)
        self.assertLess(report["file_bytes"], 0.3 * (self.folder / "m.onnx").stat().st_size)
        self.assertGreater(min(report["float_ms"], report["quantized_ms"]), 0)
        held_out = [x for row in range(3, ROWS, 4) for x in SAMPLES[row * WIDTH : (row + 1) * WIDTH]]
        self.write("held_out.npy", npy([10, WIDTH], held_out))
        error = distance(self.data("q.sgm --input held_out.npy"), product(product(held_out, FIRST), SECOND))
        self.assertAlmostEqual(report["error"], error, delta=error / 100)
        self.assertIsNone(self.quantize()["error"])
        self.assertIn("2 static int8", self.call("quantize m.onnx --input samples.npy -o q.sgm").stdout)

    def test_bench_counts_the_codes_and_scales(self):
        self.quantize()
        self.assertEqual(
            self.json("bench q.sgm --shape 1x64 --runs 1")["weight_bytes"], 2 * (WIDTH + 4) * WIDTH
        )

    def test_products_run_in_int8_and_rows_stay_separate(self):
        for options in ("--input samples.npy", "--mode dynamic"):
            self.quantize(options)
            self.assertEqual(sum("int8" in name for name in self.implementations("--shape 16x64")), 2)
            self.assertEqual(self.call("run q.sgm --input samples.npy --batch 8 --save y.npy").stderr, "")

    def test_each_channel_has_its_own_scale(self):
        self.two_layers(FIRST, [w * (1e-6 if i % WIDTH == 5 else 1) for i, w in enumerate(SECOND)])
        self.quantize()
        self.assertLess(
            distance(self.data("q.sgm --input unseen.npy")[5::WIDTH], self.expected[5::WIDTH]), 0.05
        )

    def test_the_layer_that_hurts_is_spared(self):
        # The second layer cancels a huge channel of its input, beside which the others round to nothing.
        first = [w * (1e3 if i % WIDTH == 0 else 1) for i, w in enumerate(FIRST)]
        self.two_layers(first, [0] * WIDTH + SECOND[WIDTH:])
        report = self.quantize("--input samples.npy --tolerance 0.03")
        self.assertGreater(report["first_error"], 0.3)
        self.assertLessEqual(report["error"], 0.03)
        self.assertEqual(
            [(w["mode"], w["is_spared"]) for w in report["weights"]], [("static", False), ("weights", True)]
        )
        self.assertLess(self.error(), 0.03)

    def test_by_default_a_small_layer_that_causes_most_of_the_error_is_spared(self):
        gains = [12 if column == 0 else 1 for column in range(WIDTH)]
        nodes = ["wide = MatMul x a", "back = MatMul wide b", "loud = Mul back gains", "y = MatMul loud c"]
        weights = [
            tensor(name, dims, array("f", values).tobytes())
            for name, dims, values in [
                ("a", [WIDTH, 512], noise(7, WIDTH * 512)),
                ("b", [512, WIDTH], noise(8, WIDTH * 512)),
                ("gains", [WIDTH], gains),
                ("c", [WIDTH, 8], [0] * 8 + noise(9, (WIDTH - 1) * 8)),
            ]
        ]
        self.write_model(nodes, *weights)
        stated = self.quantize("--input samples.npy --tolerance 0.1")
        self.assertFalse(any(weight["is_spared"] for weight in stated["weights"]))
        default = self.quantize("--input samples.npy")
        self.assertEqual([weight["name"] for weight in default["weights"] if weight["is_spared"]], ["c"])
        self.assertLess(default["error"], 0.6 * stated["error"])

    def test_rounding_errors_cancel_on_correlated_samples(self):
        # The rows are mixtures of two directions.
        u, v, shares = noise(7, WIDTH), noise(8, WIDTH), noise(9, 2 * (ROWS + 3))
        rows = [
            a * p + b * q
            for a, b in zip(shares[::2], shares[1::2], strict=True)
            for p, q in zip(u, v, strict=True)
        ]
        self.write("samples.npy", npy([ROWS, WIDTH], rows[: ROWS * WIDTH]))
        self.write("unseen.npy", npy([3, WIDTH], rows[ROWS * WIDTH :]))
        self.expected = product(product(rows[ROWS * WIDTH :], FIRST), SECOND)
        for bits in (8, 4):
            self.quantize(f"--bits {bits}")
            nearest = self.error()
            self.quantize(f"--bits {bits} --mode weights --input samples.npy")
            self.assertLess(self.error(), nearest / 2)

    def test_a_tolerance_that_only_floats_meet(self):
        done = self.call("quantize m.onnx --input samples.npy --tolerance 1e-5 -o q.sgm")
        self.assertIn("every layer had to stay in float", done.stderr)
        self.assertLess(self.error(), 1e-5)

    def test_many_rows_are_sampled(self):
        report = self.quantize("--input samples.npy --samples 8")
        self.assertEqual((report["calibration_count"], report["held_out_count"]), (6, 2))

    def test_a_weight_with_another_reader_or_an_infinity_stays(self):
        nodes = ["h = MatMul x a", "g = MatMul h b", "top = ReduceMax a", "y = Add g top"]
        self.write_model(nodes, matrix("a", FIRST), matrix("b", SECOND))
        self.assertEqual([w["name"] for w in self.quantize()["weights"]], ["b"])
        self.two_layers(FIRST, [math.inf, *SECOND[1:]])
        self.assertEqual([w["name"] for w in self.quantize()["weights"]], ["a"])

    def test_a_normalised_weight_is_quantised_and_runs_in_int8(self):
        gains = noise(5, WIDTH)
        nodes = [
            "squares = Mul a a",
            "sums = ReduceSum squares axes",
            "norms = Sqrt sums",
            "unit = Div a norms",
            "w = Mul gains unit",
            "y = MatMul x w",
        ]
        self.write_model(
            nodes,
            matrix("a", FIRST),
            tensor("gains", [WIDTH], array("f", gains).tobytes()),
            tensor("axes", [1], bytes(8), 7),
        )
        norms = [math.hypot(*FIRST[column::WIDTH]) for column in range(WIDTH)]
        self.expected = product(
            UNSEEN, [w * gains[i % WIDTH] / norms[i % WIDTH] for i, w in enumerate(FIRST)]
        )
        report = self.quantize("--input samples.npy --tolerance 0.1")
        self.assertEqual([(w["name"], w["mode"]) for w in report["weights"]], [("a", "static")])
        self.assertTrue(0.003 < self.error() < 0.02, self.error())
        self.assertIn("int8 dense", " ".join(self.implementations("--shape 16x64")))

    def test_a_float_weight_with_the_same_bytes_survives(self):
        nodes = ["h = MatMul x a", "total = ReduceSum twin", "y = Add h total"]
        self.write_model(nodes, matrix("a", FIRST), matrix("twin", FIRST))
        self.quantize()
        self.expected = [y + math.fsum(FIRST) for y in product(UNSEEN, FIRST)]
        self.assertLess(self.error(), 0.01)

    def test_refusals(self):
        for options, cause in [
            ("--mode static", "needs samples"),
            ("--tolerance 0.1", "held out"),
            ("--mode dynamic --bits 4", "weights alone"),
            ("--input x.npy", "64"),
        ]:
            self.refuses(f"quantize m.onnx -o q.sgm {options}", cause)
        self.refuses("quantize m.onnx --bits 3 -o q.sgm", "8 or 4", status=2)
        self.refuses("quantize m.onnx", "-o FILE.sgm", status=2)
        self.refuses("quantize m.onnx -o m.onnx", "would destroy")
        self.refuses("quantize net -o q.sgm", "shape of 'data'")
        self.refuses("quantize net --shape 1x2 -o q.sgm", "nothing to quantise")
        self.assertFalse((self.folder / "q.sgm").exists())
        self.quantize()
        self.refuses("quantize q.sgm -o again.sgm", "quantised already")
        self.refuses("run q.sgm --params net-0001.params --input unseen.npy", "cannot be replaced")


class Dialects(QuantizeTest):
    def test_a_trained_mxnet_classifier(self):
        self.quantize(f"--input {DIGITS}/samples/all.npy", DIGITS)
        self.call(
            f"run q.sgm --input {DIGITS}/samples/all.npy --expect {DIGITS}/samples/mxnet.npz --tolerance 0.05"
        )

    def test_convolutions_run_in_int8_at_another_size(self):
        conv = {"num_filter": 16, "kernel": (3, 3), "pad": (1, 1), "no_bias": True}
        graph = symbol(
            "data",
            "a_weight",
            ("Convolution", "a", [0, 1], conv),
            ("relu", "relu", [2], {}),
            "b_weight",
            ("Convolution", "b", [3, 4], conv),
            ("elemwise_add", "sum", [3, 5], {}),
        )
        self.write("c-symbol.json", graph)
        self.write(
            "c-0000.params", params({f"arg:{n}_weight": ([16, 16, 3, 3], noise(n, 2304, 0.1)) for n in "ab"})
        )
        self.write("images.npy", npy([12, 16, 6, 6], noise(5, 12 * 16 * 36)))
        self.write("larger.npy", npy([2, 16, 9, 7], noise(6, 2 * 16 * 63)))
        self.quantize("--input images.npy", "c")
        self.assertLess(
            distance(self.data("q.sgm --input larger.npy"), self.data("c --input larger.npy")), 0.03
        )
        self.assertEqual(sum("int8" in name for name in self.implementations("--shape 2x16x9x7")), 2)

    def check_recurrent(self, source, float_file):
        self.write("steps.npy", npy([3, 1, WIDTH], UNSEEN))
        report = self.quantize("--shape 3x1x64", source)
        self.assertLess(report["file_bytes"], 0.3 * (self.folder / float_file).stat().st_size)
        error = distance(self.data("q.sgm --input steps.npy"), self.data(f"{source} --input steps.npy"))
        self.assertTrue(0.001 < error < 0.02, error)

    def test_the_reordered_gates_of_onnx(self):
        weights = [
            tensor(name, [1, 4 * WIDTH, WIDTH], array("f", noise(name, 4 * WIDTH**2, 0.1)).tobytes())
            for name in "wr"
        ]
        lstm = node("y = LSTM x w r", attribute=[{"name": "hidden_size", "i": WIDTH, "type": 2}])
        self.write("m.onnx", binary(model([lstm], [port("x", "steps", 1, WIDTH)], weights)))
        self.check_recurrent("m.onnx", "m.onnx")
        self.assertIn("rnn, int8 weights", self.implementations("--shape 3x1x64"))

    def test_the_one_vector_of_an_mxnet_rnn(self):
        attrs = {"mode": "gru", "state_size": 40, "num_layers": 1}
        zeros = ("_zeros", "state", [], {"shape": (1, 1, 40)})
        self.write("r-symbol.json", symbol("data", "r_parameters", zeros, ("RNN", "r", [0, 1, 2], attrs)))
        count = 3 * 40 * (WIDTH + 40 + 2)
        self.write("r-0000.params", params({"arg:r_parameters": ([count], noise(5, count, 0.1))}))
        self.check_recurrent("r", "r-0000.params")

    def test_tensorflow_shards(self):
        folder = ROOT / "tests/ops/networks/classifier"
        report = self.quantize(f"--input {folder}/x.npy", folder)
        left_out = sum(path.stat().st_size for path in folder.glob("*.bin"))
        left_out -= sum(len(section.data) for section in self.sections() if section.type == "file")
        self.assertEqual(left_out, 4 * sum(weight["count"] for weight in report["weights"]))
        self.call(f"run q.sgm --input {folder}/x.npy --expect {folder}/expected.npy --tolerance 0.05")


class Format(QuantizeTest):
    def forge(self, kind, **changes):
        sections = self.sections()
        at = next(i for i, section in enumerate(sections) if section.type == kind)
        sections[at] = replace(
            sections[at], **{key: edit(getattr(sections[at], key)) for key, edit in changes.items()}
        )
        self.write("forged.sgm", sgm_file.write(sections))

    def test_the_codes_are_as_the_specification_says(self):
        for bits in (8, 4):
            self.quantize(f"--bits {bits}")
            section = next(s for s in self.sections() if s.type == "coded-weight")
            label = struct.pack("<4q", bits, 0, WIDTH, 1) + sgm_file.typed_label(
                "a", "float32", [WIDTH, WIDTH]
            )
            self.assertEqual(section.label, label)
            count = WIDTH if bits == 8 else len(FIRST) // 32
            scales, codes = array("f", section.data[: 4 * count]), section.data[4 * count :]
            for i, weight in enumerate(FIRST):
                block = i % WIDTH + (i // WIDTH // 32 * WIDTH if bits == 4 else 0)
                nibble = (codes[i // 2] >> i % 2 * 4 & 15) - codes[len(FIRST) // 2 + block]
                code = nibble if bits == 4 else (codes[i] ^ 128) - 128
                self.assertLessEqual(abs(code - weight / scales[block]), 2.5 if bits == 4 else 0.5001)

    def test_a_reader_that_lacks_the_new_sections_refuses_the_file(self):
        self.quantize("--input samples.npy")
        new = [s for s in self.sections() if s.type in ("coded-weight", "input-scale", "holes")]
        self.assertEqual([s.required for s in new], [True] * 5)

    def test_it_compiles_again(self):
        self.quantize("--input samples.npy")
        self.call("compile q.sgm --shape 3x64 -o packed.sgm")
        self.call("compile packed.sgm --portable -o portable.sgm")
        for name in ("packed.sgm", "portable.sgm"):
            self.assertEqual(self.data(f"{name} --input unseen.npy"), self.data("q.sgm --input unseen.npy"))
        self.assertLess(
            (self.folder / "portable.sgm").stat().st_size, 1.01 * (self.folder / "q.sgm").stat().st_size
        )

    def test_damage_is_refused(self):
        self.quantize("--input samples.npy")
        for kind, change, cause in [
            ("coded-weight", {"data": lambda data: data[:-1]}, "size of its type"),
            ("coded-weight", {"label": lambda label: label[:20]}, "malformed"),
            ("coded-weight", {"label": lambda label: struct.pack("<q", 2) + label[8:]}, "newer"),
            ("coded-weight", {"label": lambda label: label[:16] + bytes(8) + label[24:]}, "size of its type"),
            ("coded-weight", {"label": lambda label: label.replace(b"\0a\0", b"\0z\0")}, "damaged"),
            ("input-scale", {"label": lambda label: bytes(4) + label[4:]}, "impossible scale"),
            ("holes", {"data": lambda data: data[16:] + data[:16]}, "do not fit"),
            ("holes", {"data": lambda data: data[:8] + struct.pack("<Q", 1 << 60)}, "do not fit"),
            ("holes", {"label": lambda _: b"other\0"}, "do not follow"),
        ]:
            self.forge(kind, **change)
            self.refuses("run forged.sgm --input unseen.npy", cause)
