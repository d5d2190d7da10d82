"""The commands on good input. Expected values follow from arithmetic."""

import json
import math
import os
import re
import shutil
import unittest

from harness import DENSE, IDENTITY, PROGRAM, ROOT, WEIGHTS, ProgramTest, npy, params, symbol

LOGITS = "net --input x.npy --output fc"


def fact(name, shape, dtype="float32"):
    dims = shape and [None if size == -1 else size for size in shape]
    return {"name": name, "shape": shape, "dtype": dtype, "dims": dims}


class Inspect(ProgramTest):
    def test_json(self):
        expected = {
            "complete": True,
            "inputs": [fact("data", [4, 2])],
            "parameters": [fact("fc_weight", [3, 2]), fact("fc_bias", [3])],
            "outputs": [fact("softmax_output", [4, 3])],
            "unsupported": [],
        }
        for shape in (
            "--shape data=4x2",
            "--shape=data=4,2",
            "--shape 4x?",
            "--shape softmax_output=4x3 --shape ?x?",
        ):
            self.assertEqual(self.json("inspect net " + shape), expected)
        node = self.json("inspect net --shape 4x2 --all")["nodes"][3]
        self.assertEqual((node["name"], node["op"]), ("fc", "FullyConnected"))
        self.assertEqual(node["outputs"], [fact("fc_output", [4, 3])])

    def test_unknown_empty_and_scalar(self):
        self.write("same.json", IDENTITY)
        for option, shape in [
            ("", None),
            ("--shape x=?x3", [-1, 3]),
            ("--shape x=0x3", [0, 3]),
            ("--shape x=", []),
        ]:
            report = self.json(f"inspect same.json --dtype x=float16 {option}")
            self.assertEqual(report["outputs"], [fact("y_output", shape, "float16")])
            self.assertEqual(report["complete"], shape in ([0, 3], []))

    def test_for_people(self):
        done = self.call("inspect net --shape ?x2")
        self.assertRegex(done.stdout, r"softmax_output +float32 +\?x3\nParameters: 2, with 9 values")
        self.assertIn("give the shape of 'data'", done.stderr)

    def test_a_file_decides_the_roles(self):
        self.write(
            "net-symbol.json", symbol("a", "b_bias", "c", ("add_n", "sum", [0, 1, 2], {"num_args": 3}))
        )
        self.write("net-0001.params", params({"a": ([1], [1]), "aux:c": ([1], [2]), "spare": ([1], [3])}))
        for options, inputs in [
            ("", ["b_bias"]),
            ("--role c=input", ["b_bias", "c"]),
            ("--input a=zeros", ["a", "b_bias"]),
        ]:
            self.assertEqual([each["name"] for each in self.json("inspect net " + options)["inputs"]], inputs)
        self.assertIn(
            "no use for 1 of the arrays in net-0001.params: 'spare'", self.call("inspect net").stderr
        )
        self.refuses("inspect net --role b_bias=parameter", "lacks 1", "b_bias")


class Run(ProgramTest):
    def test_values_on_each_device(self):
        powers = [math.exp(value) for value in (1, 2, -7)]
        for options in ("", "--device reference", "--no-pass all --threads 2"):
            (output,) = self.json("run net --input data=x.npy " + options)["outputs"]
            for value, power in zip(output.pop("data"), powers, strict=True):
                self.assertAlmostEqual(value, power / sum(powers), 6)
            self.assertEqual(output, {"name": "softmax_output", "shape": [1, 3], "dtype": "float32"})
        self.assertEqual(self.call("run " + LOGITS).stdout, "fc_output: float32 1x3\n  1  2  -7\n")

    def test_ways_to_name_a_model(self):
        self.write("apart/model.json", DENSE)
        self.write("apart/model.params", params(WEIGHTS))
        self.write("lone.json", DENSE)
        for model in (
            "net-symbol.json",
            ".",
            f"{self.folder}/net",
            "apart/",
            "lone.json --params net-0001.params",
        ):
            self.assertEqual(self.data(f"{model} --input x.npy --output fc"), [1, 2, -7])

    def test_the_last_epoch_is_taken(self):
        for name, bias in [("net-9999", 1), ("net-10000", 2), ("net2-20000", 3), ("net-big-30000", 4)]:
            self.write(name + ".params", params({**WEIGHTS, "arg:fc_bias": ([3], [bias, 0, 0])}))
        self.assertEqual(self.data(LOGITS), [3, 2, 3])
        self.assertIn("net-10000.params, the last of 3 epochs", self.call("run " + LOGITS).stderr)

    def test_kinds_of_input(self):
        self.write("x.json", "[[1, 2.0]]")
        self.write("x.txt", " \n[[1, 2]]")
        self.write("a=b.npy", npy([1, 2], [1, 2]))
        self.write("double.npy", npy([1, 2], [1, 2], "<f8"))
        self.write_npz("batch.npz", data=npy([1, 2], [1, 2]), softmax_label=npy([1], [0]))
        for given in (
            "x.json",
            "x.txt",
            "a=b.npy",
            "batch.npz",
            "data=batch.npz",
            "double.npy --dtype data=float32",
        ):
            self.assertEqual(self.data("net --output fc --input " + given), [1, 2, -7])
        self.assertIn("do not need the input 'softmax_label'", self.call("run net --input batch.npz").stderr)

    def test_zeros_fill_what_matches_at_inferred_shapes(self):
        self.write(
            "cell.json",
            symbol("data", "l0_init_h", "l1_init_c", ("add_n", "sum", [0, 1, 2], {"num_args": 3})),
        )
        self.assertEqual(self.data("cell.json --input data=x.npy --input l*_init_*=zeros"), [1, 2])
        self.assertEqual(
            self.data("cell.json --input l1_init_c=x.npy --input *=zeros --input data=x.npy"), [2, 4]
        )
        self.assertEqual(self.data("net --output fc --shape 1x2 --input zeros"), [0, 0, -10])

    def test_nan_has_no_sign_and_an_unknown_rank_is_no_unknown_length(self):
        self.write("same.json", IDENTITY)
        self.write("nan.npy", npy([2], [-math.nan, 1]))
        for options in ("", " --top 2", " --save -"):
            self.assertRegex(self.call("run same.json --input nan.npy" + options).stdout, r"\snan\s")
        self.assertIn("x  float32  unknown\n", self.call("inspect same.json").stdout)
        self.assertIn("x  float32  ?\n", self.call("inspect same.json --shape ?").stdout)

    def test_values_survive_json(self):
        self.write("same.json", IDENTITY)
        special = ["NaN", "Infinity", "-Infinity", 0.1]
        self.write("x.json", json.dumps(special))
        self.assertEqual(self.data("same.json --input x.json --dtype float64"), special)
        self.write("big.npy", npy([], [2**62 + 1], "<i8"))
        self.assertEqual(self.data("same.json --input big.npy --dtype int64"), [2**62 + 1])
        self.write("x.json", f"[{2**53 + 1}]")
        self.assertEqual(self.data("same.json --input x.json --dtype int64"), [2**53 + 1])
        for text, dtype in [("[1.5]", "int32"), ("[256]", "uint8"), (f"[{2**63}]", "int64")]:
            self.write("x.json", text)
            self.refuses(f"run same.json --input x.json --dtype {dtype}", "'x'", dtype)

    def test_save_keeps_the_order_and_tells_names_apart(self):
        nodes = ["x", ("negative", "z", [0], {}), ("square", "a", [0], {}), ("relu", "z", [0], {})]
        self.write("many.json", symbol(*nodes, heads=[1, 2, 3]))
        self.call("run many.json --input x.npy --save out.npz")
        saved = list(self.read_npz("out.npz").items())
        self.assertEqual(saved, [("z_output", [-1, -2]), ("a_output", [1, 4]), ("z_output_1", [1, 2])])
        self.assertEqual(self.call("run many.json --input x.npy --expect out.npz").stderr.count("within"), 3)

    def test_expect(self):
        line = f"run {LOGITS} --expect ref.npz"
        self.write_npz("ref.npz", fc_output=npy([1, 3], [1, 2, -7.0625]))
        error = 0.0625 / math.hypot(1, 2, 7.0625)
        self.assertIn(
            f"fc_output: largest absolute error 0.0625, largest relative error {0.0625 / 7.0625:.3g}; "
            f"relative L2 error {error:.3g}",
            self.call(line, 1).stderr,
        )
        self.assertAlmostEqual(self.json(line + " --tolerance 0.01")["outputs"][0]["relative_l2"], error)
        self.write_npz("ref.npz", fc_output=npy([1, 3], [0, 2.5, -9]))
        (output,) = self.json(line + " --tolerance 1")["outputs"]
        self.assertEqual((output["largest_absolute_error"], output["largest_relative_error"]), (2, 2 / 9))
        self.write_npz("ref.npz", arr_0=npy([1, 3], [1, 2, -7], "<f8"))
        self.call(line)
        for arrays, part in [
            ({"fc_output": npy([3], [1, 2, -7])}, "shape"),
            ({"fc_output": npy([1, 3], [1, 2, -7]), "other": npy([1], [0])}, "'other'"),
            ({"fc_output": npy([1, 3], [0, 0, 0])}, "ABOVE"),
            ({}, "no arrays"),
        ]:
            self.write_npz("ref.npz", **arrays)
            self.assertIn(part, self.call(line, 1).stderr)

    def test_expect_with_nan(self):
        self.write("same.json", IDENTITY)
        self.write("nan.npy", npy([1, 2], [math.nan, 2]))
        self.call("run same.json --input nan.npy --expect nan.npy")
        self.assertIn(
            "element 0", self.call("run same.json --input nan.npy --expect x.npy --tolerance 9", 1).stderr
        )
        self.call("run same.json --input x.npy --expect nan.npy", 1)

    def test_top_with_labels(self):
        self.write("names.txt", "ant\r\nbusy bee\ncat")
        self.write("x.json", "[[1, 2], [30, 20]]")
        line = "run net --input x.json --output fc --top 2 --labels names.txt"
        ranked = re.findall(r"^ +(\d) +(\d+) +(.*)$", self.call(line).stdout, re.MULTILINE)
        self.assertEqual(
            ranked, [("1", "2", "busy bee"), ("0", "1", "ant"), ("2", "40", "cat"), ("0", "30", "ant")]
        )
        self.assertEqual(
            self.json(line)["outputs"][0]["top"][1][0], {"index": 2, "value": 40, "label": "cat"}
        )

    def test_seeds(self):
        os.remove(self.folder / "net-0001.params")
        line = "net --shape 1x8 --random-inputs --random-weights "
        first = self.data(line + "1")
        self.assertEqual(self.data(line + "1"), first)
        for value, expected in zip(self.data(line + "1 --device reference"), first, strict=True):
            self.assertAlmostEqual(value, expected, 5)
        self.assertNotEqual(self.data(line + "2"), first)
        self.assertNotEqual(self.data(line + "1 --seed 1"), first)

    def test_random_weights_leave_real_ones_alone(self):
        self.assertEqual(self.data(LOGITS + " --random-weights 1"), [1, 2, -7])

    def test_strict_indices(self):
        self.write("take.json", symbol("table", "index", ("take", "pick", [0, 1], {})))
        self.write("index.json", "[5]")
        line = "take.json --input table=x.npy --input index=index.json"
        self.assertEqual(self.data(line), [1, 2])
        self.refuses(f"run {line} --strict-indices", "pick")


class Bench(ProgramTest):
    def test_json_and_profile(self):
        done = self.call(
            "bench net --shape 4x2 --runs 7 --sessions 2 --threads 1 --profile trace.json --json"
        )
        report = json.loads(done.stdout)
        sizes = {
            "runs": 7,
            "sessions": 2,
            "threads": 1,
            "weight_bytes": 36,
            "input_bytes": 32,
            "output_bytes": 48,
        }
        self.assertEqual({key: report[key] for key in sizes}, sizes)
        self.assertTrue(0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"])
        self.assertTrue(0 < report["compile_ms"] < report["first_result_ms"])
        self.assertGreaterEqual(report["flops"], 2 * 4 * 2 * 3)
        self.assertIsInstance(report["arena_bytes"], int)
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        self.assertEqual(len(events), report["steps"])
        self.assertEqual(
            (events[0]["name"], events[0]["cat"], events[-1]["name"]), ("fc", "matmul", "softmax")
        )
        self.assertEqual(events[0]["args"]["nodes"], "fc")
        self.assertRegex(done.stderr, r"matmul .* fc\n")

    def test_for_people(self):
        self.assertRegex(self.call("bench net --input x.npy --runs 2").stdout, r"median [\d.e-]+ ms, p99")


class Ops(ProgramTest):
    def test_names_and_details(self):
        listed = self.json("ops")
        self.assertEqual(listed.keys(), {"mxnet", "onnx", "pytorch", "tensorflow"})
        self.assertLessEqual({"Convolution", "SoftmaxOutput", "Softmax", "_foreach"}, set(listed["mxnet"]))
        self.assertEqual(len(listed["mxnet"]), len(set(listed["mxnet"])))
        details = {each["name"]: each for each in self.json("ops --all")["operators"]}
        self.assertIn(
            {"name": "num_hidden", "type": "int", "default": None}, details["FullyConnected"]["attributes"]
        )
        self.assertRegex(self.call("ops").stdout, r"\nSoftmaxOutput \(also Softmax\)\n")


class Manual(ProgramTest):
    def options(self, command):
        return set(re.findall(r"^  (--[a-z-]+)", self.call(command + " --help").stdout, re.MULTILINE))

    def test_it_names_every_option(self):
        options = set().union(*map(self.options, ("inspect", "run", "compile", "quantize", "bench", "ops")))
        named = set(re.findall(r"--[a-z][a-z-]+", (ROOT / "docs/cli.md").read_text()))
        self.assertEqual(named, options | {"--version", "--man", "--host", "--port", "--repository"})

    def test_its_table_is_what_inspect_prints(self):
        line, table = re.search(
            r"\$ symgraph (.*?)\n(.*?)```", (ROOT / "docs/cli.md").read_text(), re.DOTALL
        ).groups()
        self.assertEqual(self.call(line.replace("examples", str(ROOT / "examples"))).stdout, table)

    def test_the_man_page_has_every_command_and_option(self):
        page = self.call("--man").stdout
        sections = dict(re.findall(r"^\.SS (\w+)\n(.*?)(?=^\.S[SH])", page, re.MULTILINE | re.DOTALL))
        self.assertEqual(
            list(sections), re.findall(r"^  ([a-z]+)  ", self.call("--help").stdout, re.MULTILINE)
        )
        for command, text in sections.items():
            self.assertEqual(
                set(re.findall(r"\\fB(--[a-z-]+)", text.replace("\\-", "-"))), self.options(command)
            )

    @unittest.skipUnless(shutil.which("groff"), "needs groff")
    def test_the_man_page_is_valid(self):
        self.write("symgraph.1", self.call("--man").stdout)
        self.assertEqual(self.call("-man -ww -z symgraph.1", program="groff").stderr, "")

    def test_its_passes_exist(self):
        section = (ROOT / "docs/ir.md").read_text().split("\n## Passes\n")[1].split("\n#")[0]
        names = re.findall(r"^\| `(.*?)` \|", section, re.MULTILINE)
        self.assertIn("fuse-maps", names)
        self.call(
            f"run {LOGITS} "
            + " ".join(f"--no-pass {x}" for x in [*names, "winograd", "chain-layers", "tile-layers"])
        )
        self.refuses(f"run {LOGITS} --no-pass winogrd", "'winogrd'; did you mean 'winograd'?")

    def test_its_c_example_runs(self):
        self.assertIn((ROOT / "examples/embed.c").read_text(), (ROOT / "docs/api.md").read_text())
        printed = self.call("net x.npy", program=PROGRAM.parent / "tests/cli/embed").stdout.split()
        self.assertAlmostEqual(float(printed[1]), 1 / (1 + math.exp(-1) + math.exp(-9)), 5)
