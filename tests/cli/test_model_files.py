"""Each form of a model gives the result of the clean one, or a message that names the cause."""

import bz2
import gzip
import io
import json
import lzma
import os
import struct
import tarfile
import zipfile

from harness import DENSE, IDENTITY, ROOT, WEIGHTS, ProgramTest, npy, params, symbol

PAIR = {"model-symbol.json": DENSE, "model-0003.params": params(WEIGHTS)}
SHAPES = '[{"shape": [5, 2], "name": "data"}, {"shape": [5], "name": "softmax_label"}]'
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
PAGE = "\n<!DOCTYPE html>\n<html><title>404</title></html>"


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def tarred(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, tuple):  # a link
                (member.type, member.linkname), content = content, b""
            data = content.encode() if isinstance(content, str) else content
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return stream.getvalue()


def within(folder, files):
    return {folder + name: content for name, content in files.items()}


def safetensors(arrays):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (shape, values) in arrays.items():
        span = [len(data), len(data) + 4 * len(values)]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": span}
        data += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


class ModelTest(ProgramTest):
    def assert_runs(self, model):
        self.assertEqual(self.data(f"{model} --input x.npy --output fc"), [1, 2, -7])

    def input_shape(self, line):
        return self.json("inspect " + line)["inputs"][0]["shape"]


class Forms(ModelTest):
    def test_either_file(self):
        self.write("net-0002.params", params({**WEIGHTS, "arg:fc_bias": ([3], [9, 9, 9])}))
        self.assert_runs("net-0001.params")
        self.write("lost-0001.params", params(WEIGHTS))
        self.refuses("inspect lost-0001.params", "lost-symbol.json")

    def test_a_number_in_the_prefix(self):
        self.write("net-50-symbol.json", DENSE)
        self.write("net-50.params", params(WEIGHTS))
        self.write("net-0001.params", "")
        self.assert_runs("net-50")
        self.assert_runs("net-50.params")

    def test_archives(self):
        sagemaker = {**PAIR, "hyperparams.json": '{"epochs": "3"}', "model-0001.params": "an older epoch"}
        from_a_mac = {**within("modèle/", PAIR), "__MACOSX/modèle/._model-symbol.json": "\0"}
        tar = tarred(PAIR)
        for name, content in {
            "model.tar.gz": gzip.compress(tarred(within("./", sagemaker))),
            "nested.tar.gz": gzip.compress(tarred({"model_algo-1": zipped(PAIR), "state.json": "{}"})),
            "in_two_parts.tgz": gzip.compress(tar[:700]) + gzip.compress(tar[700:]) + bytes(99),
            "plain.tar": tar,
            "mac.zip": zipped(from_a_mac),
            "renamed.zip": zipped({"graph.json": DENSE, "weights.params": params(WEIGHTS)}),
            "holder/model.zip": zipped(PAIR),
        }.items():
            with self.subTest(name):
                self.write(name, content)
                self.assert_runs(name)
        self.assert_runs("holder")

    def test_archives_that_cannot_be_used(self):
        stored = bytearray(gzip.compress(tarred(PAIR), compresslevel=0))
        stored[stored.index(struct.pack("<f", -10))] ^= 1
        for content, cause in [
            (zipped({"notes.txt": ""}), "no graph"),
            (zipped({}), "no graph"),
            (zipped(within("../", PAIR)), "no graph"),
            (zipped({**within("a/", PAIR), **within("b/", PAIR)}), "several graphs"),
            (zipped({"a.zip": zipped(PAIR), "b.zip": zipped(PAIR)}), "several archives"),
            (zipped(PAIR)[:-30], "cut short"),
            (gzip.compress(tarred(PAIR))[:-4], "cut short"),
            (bytes(stored), "damaged"),
            (bz2.compress(tarred(PAIR)), "bzip2 file: unpack"),
            (lzma.compress(tarred(PAIR)), "xz file: unpack"),
            (gzip.compress(DENSE.encode()), "holds no tar archive"),
        ]:
            with self.subTest(cause):
                self.write("model.bin", content)
                self.refuses("inspect model.bin", "model.bin", cause)

    def test_links_as_in_a_download_cache(self):
        (self.folder / "snapshot").mkdir()
        for number, (name, content) in enumerate({**PAIR, "model-shapes.json": SHAPES}.items()):
            self.write(f"blobs/{number}", content)
            os.symlink(f"../blobs/{number}", self.folder / "snapshot" / name)
        for model in (
            "snapshot",
            "snapshot/model",
            "snapshot/model-symbol.json",
            "snapshot/model-0003.params",
        ):
            self.assert_runs(model)

    def test_links_in_an_archive(self):
        """Passing over one would silently give an earlier epoch."""
        earlier = {"a/b/model-symbol.json": DENSE, "a/b/model-0001.params": b"not these"}
        for link in [
            (tarfile.LNKTYPE, "a/blob"),
            (tarfile.SYMTYPE, "../blob"),
            (tarfile.SYMTYPE, "../../a/./blob"),
        ]:
            with self.subTest(link):
                files = {"a/b/model-0002.params": link, "a/blob": params(WEIGHTS)}
                self.write("model.tar", tarred(earlier | files))
                self.assert_runs("model.tar")

    def test_links_that_leave_an_archive(self):
        for target in ("model-symbol.json", "../net-symbol.json", str(self.folder / "net-symbol.json")):
            self.write("model.tar", tarred({"model-symbol.json": (tarfile.SYMTYPE, target)}))
            self.refuses("inspect model.tar", "no graph")

    def test_foreign_formats(self):
        self.write("weights", gzip.compress(params(WEIGHTS)))
        self.refuses("inspect net --params weights", "gzip file: unpack")
        self.write("photo", b"RIFF\x1a\0\0\0WEBPVP8L")
        self.refuses("run net --input x.npy --params photo", "WebP image")

    def test_spaces_and_accents(self):
        for name, content in within("mes modèles/réseau n°1 [é] ", PAIR).items():
            self.write(name, content)
        self.write("mes modèles/données [1].npy", npy([1, 2], [1, 2]))
        for model in ("mes modèles", "mes modèles/réseau n°1 [é] model"):
            self.call(
                ["run", model, "--input", "mes modèles/données [1].npy", "--output=fc", "--save=ré s.npz"]
            )
            self.assertEqual(self.read_npz("ré s.npz"), {"fc_output": [1, 2, -7]})

    def test_failed_downloads(self):
        for name in ("net-symbol.json", "net-0001.params", "x.npy"):
            good = (self.folder / name).read_bytes()
            for content, cause in [(POINTER, "Git LFS"), (PAGE, "web page"), ("404: Not Found", "download")]:
                self.write(name, content)
                self.refuses("run net --input x.npy", name, cause)
                self.refuses("run net --input x.npy --batch 2", name, cause)
            self.write(name, good)
        self.write("model.tar.gz", PAGE)
        self.refuses("inspect model.tar.gz", "model.tar.gz", "web page")

    def test_what_needs_no_weights_passes_over_a_failed_download(self):
        self.write("net-0001.params", POINTER)
        self.assertIn("Git LFS", self.call("inspect net").stderr)
        self.assertEqual(self.json("inspect net --shape 1x2")["outputs"][0]["shape"], [1, 3])
        for given in ("--input x.npy", "--random-inputs --shape 1x2"):
            self.assertEqual(len(self.data(f"net --random-weights 1 {given}")), 3)

    def test_a_file_that_is_no_graph_says_what_it_is(self):
        for content, what in [
            ((self.folder / "net-0001.params").read_bytes(), "--params"),
            (b"\x1c\0\0\0TFL3" + bytes(20), "TensorFlow Lite"),
            (b"\x08\x07\x12\x07pytorch", "ONNX"),
            (b"\x89PNG\r\n\x1a\n", "PNG image"),
        ]:
            self.write("download", content)
            self.refuses("inspect download", "download", what)


class JsonSpellings(ModelTest):
    def test_encodings_order_and_bare_values(self):
        graph = json.loads(DENSE)
        graph["nodes"][3]["attrs"] = {"num_hidden": 3, "no_bias": False, "flatten": True}
        graph["nodes"][5]["attrs"] = {"grad_scale": 0.5}
        graph["nodes"][5]["name"] = "größe😀"
        text = json.dumps(graph, sort_keys=True, indent=1, ensure_ascii=False).replace("\n", "\r\n")
        for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
            for mark in ("", "\ufeff") if encoding == "utf-8" else ("\ufeff",):
                with self.subTest(encoding=encoding, mark=mark):
                    self.write("net-symbol.json", (mark + text).encode(encoding))
                    self.assert_runs("net")
                    self.assertEqual(self.json("inspect net")["outputs"][0]["name"], "größe😀_output")
        self.write("net-symbol.json", text.encode("utf-16")[:-1])
        self.refuses("inspect net", "UTF-16", "cut short")
        for encoding in ("utf-16-le", "utf-16-be"):
            self.write("net-symbol.json", text.encode(encoding))
            self.refuses("inspect net", "UTF-16 needs a byte order mark")

    def test_a_name_that_is_not_utf8(self):
        self.write("net-symbol.json", DENSE.replace('"data"', '"größe"').encode("latin-1"))
        self.assertEqual(self.json("inspect net")["inputs"][0]["name"], "gr\ufffd\ufffde")

    def test_inputs_too(self):
        for encoding in ("utf-8-sig", "utf-16"):
            self.write("given", "\r\n[[1,\r\n2]]\r\n".encode(encoding))
            self.assertEqual(self.data("net --output fc --input given"), [1, 2, -7])


class ShapesFiles(ModelTest):
    def test_sagemaker(self):
        self.write("a.tar.gz", gzip.compress(tarred({**PAIR, "model-shapes.json": SHAPES})))
        self.write(
            "b.tar.gz", gzip.compress(tarred({"model_algo-1": zipped(PAIR), "model-shapes.json": SHAPES}))
        )
        for model in ("a.tar.gz", "b.tar.gz"):
            self.assertEqual(self.input_shape(model), [5, 2])
            self.assertEqual(self.input_shape(model + " --shape 7x2"), [7, 2])
            self.assert_runs(model)

    def test_model_server(self):
        self.write("signature.json", '{"inputs": [{"data_name": "data", "data_shape": [0, 2]}]}')
        self.assertEqual(self.input_shape("net"), [1, 2])

    def test_a_new_batch_size_carries_over_to_other_inputs(self):
        self.write("sum.json", symbol("data", "state", ("elemwise_add", "sum", [0, 1], {})))
        self.write("model-shapes.json", json.dumps([{"name": n, "shape": [5, 2]} for n in ("data", "state")]))
        self.assertEqual(self.data("sum.json --input data=x.npy --input state=zeros"), [1, 2])

    def test_faults(self):
        self.write("model-shapes.json", SHAPES.replace("5, 2", "5, 9"))
        self.assertIn("passed over model-shapes.json", self.call("inspect net").stderr)
        self.assert_runs("net")
        self.write("model-shapes.json", SHAPES.replace("5, 2", '5, "two"'))
        self.refuses("inspect net", "model-shapes.json", "'data'", "not a size")


class MXNet2(ProgramTest):
    """The files come from make_mxnet2.py."""

    def setUp(self):
        super().setUp()
        (self.folder / "mx").symlink_to(ROOT / "tests/cli/mxnet2")
        self.write("same.json", IDENTITY)

    def test_an_export(self):
        self.call("run mx/net --input mx/image.npy --expect mx/expected.npy")

    def test_bfloat16(self):
        self.assertEqual(self.data("same.json --input mx/bfloat16.npz"), [0, 1.5, -2, 0])

    def test_a_sparse_array(self):
        self.refuses("inspect net --params mx/sparse.npz", "MXNet 2's sparse arrays")


class Weights(ModelTest):
    def test_forms(self):
        bare = {name[4:]: array for name, array in WEIGHTS.items()}
        os.remove(self.folder / "net-0001.params")
        for name, content in [
            ("net-0000.params", params(bare)),
            ("net-0000.params", zipped({name + ".npy": npy(*array) for name, array in WEIGHTS.items()})),
            ("net.npz", zipped({name + ".npy": npy(*array) for name, array in bare.items()})),
            ("net.safetensors", safetensors(bare)),
        ]:
            self.write(name, content)
            self.assert_runs("net")
            self.assert_runs(name)
            os.remove(self.folder / name)

    def test_one_name_with_and_without_its_prefix(self):
        self.write("net-0001.params", params({**WEIGHTS, "fc_bias": ([3], [0, 0, 0])}))
        self.refuses("inspect net", "both 'arg:fc_bias' and 'fc_bias'")

    def test_all_faults_at_once(self):
        first = ("FullyConnected", "a", [0, 1, 2], {"num_hidden": 3})
        second = ("FullyConnected", "b", [3, 4, 5], {"num_hidden": 1})
        self.write("net-symbol.json", symbol("data", "a_w", "a_b", first, "b_w", "b_b", second))
        arrays = {"a_w": ([3, 5], [0] * 15), "b_w": ([2, 3], [0] * 6), "extra": ([1], [0])}
        faults = [
            "2 misshapen",
            "'a_w' is (3, 5) and not (3, 2)",
            "'b_w' is (2, 3) and not (1, 3)",
            "'extra'",
        ]
        self.write("net-0001.params", params(arrays))
        self.refuses("run net --input x.npy", "lacks 2", "'a_b', 'b_b'", *faults)
        self.write("net-0001.params", params({**arrays, "a_b": ([3], [0] * 3), "b_b": ([1], [0])}))
        self.refuses("run net --input x.npy", *faults)
