"""Tensors that stay on the device: on a GPU, or on the host shim."""

import gc
import importlib.util
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import symgraph
from digits import IMAGES, MODEL, SCORES, assert_scores, graph
from test_package import OldDLPack, OnlyDLPack


class DeviceTensors(unittest.TestCase):
    def setUp(self):
        self.model = symgraph.load(MODEL, device="cuda")
        try:
            self.model.session()
        except symgraph.Error as error:
            self.skipTest(str(error))

    def test_a_result_feeds_other_models_after_its_own_is_gone(self):
        (images,) = symgraph.load(graph("_copy", "x"), device="cuda", outputs_on_device=True).run(IMAGES)
        gc.collect()
        self.assertIsInstance(images, symgraph.DeviceTensor)
        self.assertEqual((images.shape, images.dtype), (IMAGES.shape, "float32"))
        self.assertEqual(images.__dlpack_device__(), (2, 0))
        images.__dlpack__()  # a capsule that nobody takes
        for form in (images, OnlyDLPack(images), OldDLPack(images)):
            assert_scores(self.model.run(form)[0])

    def test_a_device_tensor_is_not_converted(self):
        doubles = symgraph.load(graph("Cast", "x", dtype="float64"), device="cuda", outputs_on_device=True)
        self.assertRaisesRegex(TypeError, "must be float32", self.model.run, doubles.run(IMAGES)[0])

    def test_uint8_is_converted_on_the_device(self):
        as_bytes = symgraph.load(graph("Cast", "x", dtype="uint8"), device="cuda", outputs_on_device=True)
        assert_scores(self.model.run(as_bytes.run(IMAGES)[0])[0])

    def test_a_compiled_file_takes_uint8_without_nvrtc(self):
        script = (
            "import sys, symgraph, digits\n"
            "model = symgraph.load(sys.argv[1], device='cuda')\n"
            "digits.assert_scores(model.run(digits.IMAGES.astype('uint8'))[0])"
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "digits.sgm")
            symgraph.load(MODEL, device="cuda", shapes={"data": IMAGES.shape}).save(path)
            for version in (12, 13):  # a library without NVRTC's calls hides the real one
                Path(folder, f"libnvrtc.so.{version}").symlink_to(symgraph._native.__file__)
            hidden = {"LD_LIBRARY_PATH": ":".join(filter(None, [folder, os.environ.get("LD_LIBRARY_PATH")]))}
            line = [sys.executable, "-B", "-c", script, path]
            subprocess.run(line, cwd=Path(__file__).parent, env=os.environ | hidden, check=True)

    def test_pinned_arrays_outlive_the_model_and_take_enqueued_results(self):
        session = self.model.session()
        images = session.pinned(IMAGES.shape, np.uint8)
        scores = [session.pinned(SCORES.shape) for _ in range(4)]
        for shift, out in enumerate(scores):
            images[:] = np.roll(IMAGES, shift, axis=0)
            session.enqueue(images, out=out)
        session.enqueue(images, out=session.pinned(SCORES.shape))  # which only the session keeps alive
        session.wait()
        del session, self.model
        gc.collect()
        for shift, out in enumerate(scores):
            assert_scores(np.roll(out, -shift, axis=0))

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_a_run_takes_its_turn_on_pytorchs_streams(self):
        import torch

        session = self.model.session()
        source = torch.from_numpy(IMAGES).cuda()
        session.run(source)
        for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
            with torch.cuda.stream(stream):
                images, scores = torch.zeros_like(source), torch.zeros(SCORES.shape, device="cuda")
                torch.cuda._sleep(400_000_000)
                images.copy_(source)
                session.enqueue(images, out=scores, stream=stream)
                self.assertFalse(stream.query())
                assert_scores(scores.cpu().numpy())

    @unittest.skipUnless(importlib.util.find_spec("cupy"), "CuPy is not installed")
    def test_a_run_takes_its_turn_on_cupys_streams(self):
        import cupy

        with cupy.cuda.Stream(non_blocking=True) as stream:
            scores = cupy.empty(SCORES.shape, np.float32)
            session = self.model.session()
            session.enqueue(cupy.asarray(IMAGES), out=scores, stream=stream)
            assert_scores(scores.get())

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_pytorch_exchanges_tensors_on_its_streams(self):
        import torch

        model = symgraph.load(MODEL, device="cuda", outputs_on_device=True)
        source = torch.from_numpy(IMAGES).cuda()
        model.run(source)
        for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
            with torch.cuda.stream(stream):
                images = torch.zeros_like(source)
                torch.cuda._sleep(100_000_000)  # a run that does not wait for the stream sees zeros
                images.copy_(source)
                (scores,) = model.run(images)
                assert_scores(torch.from_dlpack(scores).cpu().numpy())

    @unittest.skipUnless(importlib.util.find_spec("cupy"), "CuPy is not installed")
    def test_cupy_exchanges_tensors(self):
        import cupy

        (scores,) = symgraph.load(MODEL, device="cuda", outputs_on_device=True).run(cupy.asarray(IMAGES))
        assert_scores(cupy.from_dlpack(scores).get())
