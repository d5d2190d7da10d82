"""Tensors that stay on the device: on a GPU, or on the host shim."""

import gc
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
