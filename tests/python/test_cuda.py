"""Tensors that stay on the device: on a GPU, or on the host shim."""

import gc
import importlib.util
import unittest

import symgraph
from digits import IMAGES, MODEL, assert_scores, graph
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
