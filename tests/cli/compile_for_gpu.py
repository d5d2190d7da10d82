"""Compiled files for a GPU, on the host shim in $SYMGRAPH_SHIM_FOLDER and with the real NVRTC."""

import json
import math
import os
import re
import struct
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

from harness import ROOT, npy
from onnx_files import binary, model, port
from onnx_files import node as onnx_node
from test_compile import CompiledFileTest
from test_quantize import FIRST, ROWS, SAMPLES, SECOND, WIDTH, matrix

SHIM = Path(os.environ["SYMGRAPH_SHIM_FOLDER"])
FIXTURE = ROOT / "tests/runtime/compiled/version1"
ELF, MACHINE_CUDA = b"\x7fELF", 190
OWN, OTHER = (f"--device cuda --input {shapes}.npz --expect {shapes}-out.npz" for shapes in ("own", "other"))
# One rounding of each operand to 11 bits, through two layers.
HALF = "--precision f16 --tolerance 2e-3"


def node(op, name, *inputs, **attrs):
    texts = {key: str(value) for key, value in attrs.items()}
    return {"op": op, "name": name, "attrs": texts, "inputs": [[i, 0, 0] for i in inputs]}


# Its last stage has a shape that depends on data.
ANY_SIZE = {
    "nodes": [
        node("null", "data"),
        node("null", "conv_weight"),
        node(
            "Convolution", "conv", 0, 1, kernel=(3, 3), stride=(2, 2), pad=(1, 1), num_filter=16, no_bias=True
        ),
        node("relu", "active", 2),
        node("UpSampling", "larger", 3, scale=2, sample_type="nearest", num_args=1),
        node("slice_like", "cropped", 4, 0, axes=(2, 3)),
        node("Concat", "joined", 5, 0, dim=1, num_args=2),
        node("Reshape", "flat", 6, shape=(0, 0, -1)),
        node("softmax", "scores", 7, axis=2),
        node("max", "highest", 8, axis=(1, 2)),
        node("_contrib_boolean_mask", "kept", 8, 9),
        node("mean", "mean", 10, axis=0),
    ],
    "heads": [[8, 0, 0], [11, 0, 0]],
    "attrs": {"mxnet_version": ["int", 10901]},
}


class CompileForGpu(CompiledFileTest):
    def setUp(self):
        super().setUp()
        with zipfile.ZipFile(FIXTURE.with_suffix(".npz")) as recorded:
            for shapes in ("own", "other"):
                inputs = {name: recorded.read(f"{shapes} {name}.npy") for name in ("data", "shift_bias")}
                self.write_npz(f"{shapes}.npz", **inputs)
                self.write_npz(f"{shapes}-out.npz", features_output=recorded.read(f"{shapes} features.npy"))
        self.write("net.sgm", FIXTURE.with_suffix(".sgm").read_bytes())

    def machine(self, driver, nvrtc, arch=80, multiprocessors=3):
        """One with an empty cache. `nvrtc` is "real", "shim" or None."""
        libraries = Path(tempfile.mkdtemp(dir=self.folder))
        if driver:
            (libraries / "libcuda.so.1").symlink_to(SHIM / "libcuda.so.1")
        shim_nvrtc = next(SHIM.glob("libnvrtc.so.??"))
        if nvrtc != "real":  # a library without NVRTC's calls hides the real one
            (libraries / shim_nvrtc.name).symlink_to(shim_nvrtc if nvrtc else SHIM / "libcuda.so.1")
        for name in (
            shim_nvrtc.name.replace("nvrtc", "cublasLt"),
            "libcudnn.so.9",
        ):  # they need a real driver
            (libraries / name).symlink_to(SHIM / "libcuda.so.1")
        settings = {"LD_LIBRARY_PATH": libraries, "SYMGRAPH_CACHE_DIR": libraries / "cache"}
        settings |= {"SYMGRAPH_SHIM_ARCH": arch, "SYMGRAPH_SHIM_MULTIPROCESSORS": multiprocessors}
        return mock.patch.dict(os.environ, {name: str(value) for name, value in settings.items()})

    def test_compiled_without_a_gpu_it_runs_on_a_smaller_card_without_nvrtc(self):
        for arch, options in ((80, ""), (90, HALF)):
            with self.machine(driver=False, nvrtc="shim"):
                self.compile(f"net.sgm --device cuda --arch sm_{arch} {options.partition(' --tolerance')[0]}")
            with self.machine(driver=True, nvrtc=None, arch=arch):
                self.assertNotIn("note", self.call(f"run out.sgm {OWN} {options}").stderr)
                self.refuses(f"run out.sgm {OTHER} {options}", "NVRTC")

    def test_a_file_with_named_dimensions_runs_at_any_size_without_nvrtc(self):
        self.write("any-symbol.json", json.dumps(ANY_SIZE))
        self.call("compile any-symbol.json --random-weights 1 --shape data=1x3x8x8 --portable -o weights.sgm")
        for arch, options in ((80, ""), (80, "--precision f16"), (90, "--precision f16")):
            line = f"weights.sgm --shape data=batch,3,height,width --arch sm_{arch} {options}"
            with self.machine(driver=False, nvrtc="shim"):
                report = self.json(f"compile {line} -o out.sgm --emit steps --json")
            self.assertGreater(report["target_bytes"], 0)
            self.assertEqual("mma" in (self.folder / "steps/steps.txt").read_text(), bool(options))
            for batch, height, width in ((1, 1, 1), (2, 1, 7), (1, 9, 1), (1, 2, 2), (5, 11, 6), (1, 16, 12)):
                values = [math.sin(i * i) for i in range(batch * 3 * height * width)]
                self.write("x.npy", npy([batch, 3, height, width], values))
                self.call("run out.sgm --device reference --input x.npy --save y.npz")
                with self.machine(driver=True, nvrtc=None, arch=arch):
                    tolerance = "--tolerance 3e-3" if options else ""
                    self.call(f"run out.sgm --device cuda --input x.npy --expect y.npz {options} {tolerance}")

    def test_quantised_files_use_the_tensor_cores_and_agree_with_the_interpreter(self):
        layers = [onnx_node(line) for line in ("h = MatMul x a", "r = Relu h", "y = MatMul r b")]
        weights = [matrix("a", FIRST), matrix("b", SECOND)]
        self.write("m.onnx", binary(model(layers, [port("x", "batch", WIDTH)], weights)))
        self.write("x.npy", npy([ROWS, WIDTH], SAMPLES))
        for mode, arch, options, kernel in (
            ("--input x.npy", 75, "", "int8 mma"),
            ("--input x.npy", 90, "", "int8 (wg)?mma"),
            ("--mode dynamic", 80, "", "int8 mma"),
            ("--mode weights", 80, "", "int8 weights, general"),
            ("--bits 4", 80, HALF, "int4 weights, mma"),
        ):
            self.call(f"quantize m.onnx {mode} -o q.sgm")
            self.call("run q.sgm --device reference --input x.npy --save y.npz")
            line = f"q.sgm --shape {ROWS}x{WIDTH} --arch sm_{arch} {options.partition(' --tolerance')[0]}"
            with self.machine(driver=False, nvrtc="shim"):
                self.compile(f"{line} --emit steps")
            self.assertEqual(
                len(re.findall(f"runs as {kernel}", (self.folder / "steps/steps.txt").read_text())), 2
            )
            with self.machine(driver=True, nvrtc=None, arch=arch):
                self.call(f"run out.sgm --device cuda --input x.npy --expect y.npz {options}")

    def test_a_model_with_a_table_runs_without_nvrtc(self):
        case = json.loads(Path(f"{FIXTURE}-table.json").read_text())[0]
        self.write("table.sgm", Path(f"{FIXTURE}-table.sgm").read_bytes())
        self.write("words.json", json.dumps(case["words"]))
        self.write_npz("scores.npz", **{"scores:0": npy([2, 3], case["scores"])})
        with self.machine(driver=False, nvrtc="shim"):
            self.compile("table.sgm --arch sm_80")
        with self.machine(driver=True, nvrtc=None):
            self.call("run out.sgm --device cuda --input words.json --expect scores.npz")

    def test_other_shapes_architectures_and_devices_compile_what_they_need(self):
        with self.machine(driver=False, nvrtc="shim"):
            self.compile("net.sgm --arch sm_90")
            self.refuses("compile net.sgm --arch sm_91 -o out.sgm", "no architecture 'sm_91'", "sm_90")
        with self.machine(driver=True, nvrtc="shim"):
            self.assertIn("another kind of machine", self.call(f"run out.sgm {OTHER}").stderr)
        self.call(f"run out.sgm {OWN} --device cpu")

    def test_a_card_runs_ptx_if_it_is_newer_than_nvrtc_or_acts_as_an_older_one(self):
        with self.machine(driver=True, nvrtc="shim", arch=990):
            self.call(f"run net.sgm {OWN}")
        with self.machine(driver=True, nvrtc="shim", arch=90):
            with mock.patch.dict(os.environ, SYMGRAPH_CUDA_ARCH="sm_75"):
                self.call(f"run net.sgm {OWN}")
                self.refuses(f"run net.sgm {OWN} --precision bf16", "sm_75")
            with mock.patch.dict(os.environ, SYMGRAPH_CUDA_ARCH="sm_100"):
                self.refuses(f"run net.sgm {OWN}", "cannot run the kernels for sm_100")

    def test_the_nvrtc_that_knows_the_architecture_is_found_in_pips_packages(self):
        shim_nvrtc = next(SHIM.glob("libnvrtc.so.??"))
        for variable, folder in (
            ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"),
            ("PYTHONPATH", "nvidia/cu13/lib/libnvrtc.so.13"),
        ):
            root = self.folder / f"[{variable}]"
            (root / folder).parent.mkdir(parents=True)
            (root / folder).symlink_to(shim_nvrtc)
            with self.machine(driver=False, nvrtc="real"):
                self.refuses("compile net.sgm --arch sm_980 -o out.sgm", "sm_980", "is installed")
                with mock.patch.dict(os.environ, {variable: str(root)}):
                    self.compile("net.sgm --arch sm_980")

    def test_tuned_choices_travel_to_another_card(self):
        with self.machine(driver=True, nvrtc="shim", multiprocessors=2):
            sections = self.compile("net.sgm --device cuda --tune --emit tuned")
        steps = (self.folder / "tuned/steps.txt").read_text()
        winners = [
            s.data for s in sections if s.type == "part" and f"runs as {s.data.decode('latin1')}\n" in steps
        ]
        self.assertGreaterEqual(len(winners), 2)  # the convolution's and the product's
        with self.machine(driver=True, nvrtc=None, multiprocessors=5):
            self.call(f"run out.sgm {OWN}")

    def test_forged_cubins_and_cards_are_rebuilt(self):
        with self.machine(driver=False, nvrtc="shim"):
            whole = self.compile("net.sgm --arch sm_80")
        far = struct.pack("<Q", 1 << 40)
        for edit in (
            lambda data: data[:40] + far + data[48:] if data.startswith(ELF) else data,
            lambda data: data[:70] if data.startswith(ELF) else data,
            lambda data: bytes(len(data)) if data.startswith(struct.pack("<2i", 108, 163 << 10)) else data,
        ):
            self.forge([replace(s, data=edit(s.data)) if s.type == "part" else s for s in whole])
            with self.machine(driver=True, nvrtc="shim"):
                self.assertIn("damaged or unusable", self.call(f"run forged.sgm {OWN}").stderr)

    def test_the_real_nvrtc_makes_a_cubin_for_each_emitted_source(self):
        for arch in (80, 90):
            with self.machine(driver=False, nvrtc="real"):
                sections = self.compile(f"net.sgm --arch sm_{arch} --precision f16 --emit sm_{arch}")
            cubins = [s.data for s in sections if s.data.startswith(ELF)]
            sources = {path.read_text() for path in (self.folder / f"sm_{arch}").glob("*.cu")}
            self.assertEqual(len(cubins), len(sources))
            self.assertEqual({struct.unpack_from("<H", cubin, 18)[0] for cubin in cubins}, {MACHINE_CUDA})
            # The shim cannot run them. It is offered every one, and its refusal has them compiled again.
            with self.machine(driver=True, nvrtc="shim", arch=arch):
                self.assertEqual(
                    self.call(f"run out.sgm {OWN} {HALF}").stderr.count("a real cubin"), len(cubins)
                )
