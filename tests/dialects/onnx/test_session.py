"""InferenceSession, against ONNX Runtime's on the same models. Usage: test_session.py --build FOLDER"""

import concurrent.futures
import sys
import tempfile
import unittest
from pathlib import Path

from built_package import SKIPPED, import_symgraph

try:
    import numpy as np
    import onnx.parser
    import onnxruntime
except ImportError:
    print("run scripts/setup-onnx first")
    sys.exit(SKIPPED)

symgraph = import_symgraph(sys.argv[2])
MODEL = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 18], producer_name: "tests", model_version: 3,
 metadata_props: ["labels": "a,b"]>
main (float[batch, 2] x, int64[?] unused, float[2] w)
=> (float[batch, 2] y, seq(float[2]) rows, float[batch, 2] x)
<float[2] w = {10, 20}>
{
    y = Add(x, w)
    rows = SplitToSequence<keepdims = 0>(y)
}""").SerializeToString()
FEED = {"x": np.float32([[1, 2], [3, 4]]), "unused": np.int64([1])}


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


class Session(unittest.TestCase):
    def setUp(self):
        self.ours, self.theirs = symgraph.InferenceSession(MODEL), onnxruntime.InferenceSession(MODEL)

    def test_descriptions(self):
        for method in ("get_inputs", "get_overridable_initializers"):
            self.assertEqual(
                described(getattr(self.ours, method)()), described(getattr(self.theirs, method)())
            )
        for ours, theirs in zip(self.ours.get_outputs(), self.theirs.get_outputs(), strict=True):
            self.assertEqual((ours.name, ours.type), (theirs.name, theirs.type))
        for field in ("producer_name", "graph_name", "version", "custom_metadata_map"):
            self.assertEqual(
                getattr(self.ours.get_modelmeta(), field), getattr(self.theirs.get_modelmeta(), field)
            )

    def test_results(self):
        for names, feed in [
            (None, FEED),
            (["x", "y"], FEED),
            (["y"], FEED | {"w": np.float32([1, 1])}),
            ([], FEED),
        ]:
            for ours, theirs in zip(self.ours.run(names, feed), self.theirs.run(names, feed), strict=True):
                self.assertIs(type(ours), type(theirs))
                np.testing.assert_array_equal(ours, theirs)

    def test_threads(self):
        feeds = [FEED | {"x": np.full((rows, 2), rows, np.float32)} for rows in range(1, 30)]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            for feed, (y,) in zip(
                feeds, pool.map(lambda each: self.ours.run(["y"], each), feeds), strict=True
            ):
                np.testing.assert_array_equal(y, feed["x"] + [10, 20])

    def test_mistakes_are_named(self):
        for names, feed, part in [(["z"], FEED, "'z'"), (None, {}, "'x'"), (None, FEED | {"v": 1}, "'v'")]:
            with self.assertRaisesRegex(ValueError, part):
                self.ours.run(names, feed)

    def test_options_and_providers(self):
        options = symgraph.onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        with self.assertWarnsRegex(RuntimeWarning, "CoreML"):
            session = symgraph.InferenceSession(
                MODEL, options, ["CoreMLExecutionProvider", ("CPUExecutionProvider", {})]
            )
        self.assertEqual(
            (session.get_providers(), session.model.options.threads), (["CPUExecutionProvider"], 1)
        )

    def test_strings_come_back_as_str(self):
        model = onnx.parser.parse_model("""
            <ir_version: 10, opset_import: ["" : 20]>
            main (string[1] x) => (string[1] y) { y = StringConcat(x, x) }""").SerializeToString()
        (y,) = symgraph.InferenceSession(model).run(None, {"x": np.array(["é"], object)})
        self.assertEqual(y.tolist(), ["éé"])

    def test_packing_a_weight_leaves_one_that_shares_its_bytes(self):
        model = onnx.parser.parse_model("""
            <ir_version: 10, opset_import: ["" : 20]>
            main (float[1, 96, 3, 3] x, float[1] z) => (float[1, 96, 1, 1] y, float[80000] sum)
            { y = Conv(x, w)  sum = Add(z, part) }""")
        weights = np.random.default_rng(0).normal(size=96 * 96 * 9).astype(np.float32)
        for name, dims, offset in ("w", [96, 96, 3, 3], 0), ("part", [80000], 64):
            tensor = model.graph.initializer.add(name=name, dims=dims, data_type=onnx.TensorProto.FLOAT)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in ("location", "data"), ("offset", offset), ("length", 4 * np.prod(dims)):
                tensor.external_data.add(key=key, value=str(value))
        with tempfile.TemporaryDirectory() as folder:
            weights.tofile(Path(folder, "data"))
            Path(folder, "model.onnx").write_bytes(model.SerializeToString())
            session = symgraph.InferenceSession(Path(folder, "model.onnx"))
        _, total = session.run(None, {"x": np.ones((1, 96, 3, 3), np.float32), "z": np.float32([0])})
        np.testing.assert_array_equal(total, weights[16:80016])

    def test_one_node_through_the_backend(self):
        from symgraph import onnx_backend

        (y,) = onnx_backend.run_node(onnx.helper.make_node("Relu", ["x"], ["y"]), [np.float32([-1, 2])])
        np.testing.assert_array_equal(y, [0, 2])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
