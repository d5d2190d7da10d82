"""Images as inputs. Expected values are Pillow's and OpenCV's (make_images.py), or follow from arithmetic."""

import csv
import shutil
import struct
import zipfile
import zlib
from pathlib import Path

from harness import IDENTITY, ProgramTest, params, symbol

IMAGES = Path(__file__).parent / "images"
GREY, RGB = 0, 2


def png(width, height, lines, colour=RGB, depth=8, interlaced=False):
    def chunk(kind, content):
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    pixels = zlib.compress(b"".join(b"\0" + bytes(line) for line in lines))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def plain(value, width=2, height=1):
    return png(width, height, [[value] * width] * height, GREY)


class ImageTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.write("same.json", IDENTITY)
        self.write("two.png", png(2, 1, [[10, 20, 30, 40, 50, 60]]))

    def output(self, line):
        (output,) = self.json("run " + line)["outputs"]
        return output["shape"], output["data"]


class Decoding(ImageTest):
    def test_as_pillow_and_opencv(self):
        shutil.copytree(IMAGES, self.folder, dirs_exist_ok=True)
        with zipfile.ZipFile(IMAGES / "expected.npz") as recorded:
            self.assertEqual(len(recorded.namelist()), 25)
            for member in recorded.namelist():
                case = member.removesuffix(".npy")
                self.write("expected.npy", recorded.read(member))
                given = f"colour.png {case} --tolerance 1e-6" if case[0] == "-" else f"{case} --tolerance 0"
                with self.subTest(case):
                    self.call(f"run same.json --expect expected.npy --input {given}")

    def test_sixteen_bits_keep_their_precision(self):
        samples = [65535, 257, 1000]
        self.write("deep.png", png(1, 1, [struct.pack(">3H", *samples)], depth=16))
        self.write("deep_grey.png", png(3, 1, [struct.pack(">3H", *samples)], GREY, depth=16))
        for name, expected in [("deep.png", samples), ("deep_grey.png", samples * 3)]:
            for value, sample in zip(self.data("same.json --input " + name), expected, strict=True):
                self.assertAlmostEqual(value, sample / 257, 6)

    def test_interlaced(self):
        self.write("woven.png", png(2, 2, [[1], [2], [3, 4]], GREY, interlaced=True))
        self.assertEqual(self.data("same.json --input woven.png"), [1, 2, 3, 4] * 3)

    def test_the_content_counts_and_not_the_name(self):
        self.write("photo.dat", plain(7))
        self.assertEqual(self.data("same.json --input photo.dat"), [7] * 6)

    def test_damage_is_named(self):
        for name in ("colour.jpg", "progressive.jpg", "colour.png"):
            whole = (IMAGES / name).read_bytes()
            for length in (8, len(whole) // 2, len(whole) - 20):
                self.write(name, whole[:length])
                self.refuses("run same.json --input " + name, name, "cut short")
        for content, cause in [
            ("", "empty"),
            ("GIF89a", "not a JPEG or PNG"),
            ("<!DOCTYPE html><title>404</title>", "web page"),
            ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
            (png(100000, 100000, []), "limit"),
            (png(10000, 10000, []), "too small"),
        ]:
            self.write("odd.png", content)
            self.refuses("run same.json --input odd.png", "odd.png", cause)


class Layouts(ImageTest):
    def test_the_shape_decides(self):
        for option, expected in [
            ("", ([1, 3, 1, 2], [10, 40, 20, 50, 30, 60])),
            ("--shape ?x?x?x3", ([1, 1, 2, 3], [10, 20, 30, 40, 50, 60])),
            ("--shape ?x?x3", ([1, 2, 3], [10, 20, 30, 40, 50, 60])),
            ("--shape 1x6", ([1, 6], [10, 40, 20, 50, 30, 60])),
            ("--dtype uint8 --scale 0.26", ([1, 3, 1, 2], [3, 10, 5, 13, 8, 16])),
        ]:
            self.assertEqual(self.output("same.json --input two.png " + option), expected)
        self.refuses("run same.json --input two.png --dtype uint8 --mean 11", "-1", "uint8")

    def test_the_weights_decide_on_grey(self):
        conv = ("Convolution", "conv", [0, 1], {"kernel": (1, 1), "num_filter": 1, "no_bias": True})
        self.write("conv.json", symbol("data", "conv_weight", conv))
        self.write("conv.params", params({"conv_weight": ([1, 1, 1, 1], [1])}))
        shape, values = self.output("conv.json --input two.png")
        self.assertEqual(shape, [1, 1, 1, 2])
        self.assertAlmostEqual(values[0], 0.299 * 10 + 0.587 * 20 + 0.114 * 30, 5)
        self.refuses("run conv.json --input two.png --mean 1,2,3", "grey")

    def test_a_reshape_does_not_make_three_images_of_one(self):
        self.write("flat.json", symbol("data", ("Reshape", "flat", [0], {"shape": (-1, 2)})))
        self.write("grey.png", plain(9))
        self.assertEqual(self.output("flat.json --input grey.png"), ([1, 2], [9, 9]))

    def test_the_models_own_size(self):
        self.write("model-shapes.json", '[{"name": "x", "shape": [32, 3, 1, 1]}]')
        self.assertEqual(self.output("same.json --input two.png"), ([1, 3, 1, 1], [25, 35, 45]))
        self.assertIn("resized to the model's 1x1", self.call("run same.json --input two.png").stderr)

    def test_what_does_not_fit(self):
        self.write("wide.png", plain(1, width=5))
        self.refuses("run net --input wide.png", "wide.png", "--resize")
        self.refuses("run same.json --input two.png --crop 2", "two.png", "--crop")
        self.refuses("run net --input x.npy --mean 3", "--mean", "images")
        for option in ("--resize 0", "--resize 3x", "--mean 1,2", "--mean 1,2,3,4", "--std 0", "--scale 1/0"):
            self.refuses("run same.json --input two.png " + option, option.split()[0], status=2)


class Many(ImageTest):
    def setUp(self):
        super().setUp()
        self.write("mean.json", symbol("data", ("mean", "m", [0], {"axis": (2, 3)})))
        for name, content in [("b.png", png(1, 1, [[1, 9, 2]])), ("a.png", plain(5)), ("c,d.PNG", plain(7))]:
            self.write("photos/" + name, content)
        self.write("photos/notes.txt", "")
        self.write("photos/._a.png", "")

    def test_ways_to_name_them(self):
        for given in (
            "photos",
            "photos/a.png photos/b.png photos/c,d.PNG",
            "data=photos/a.png photos/b.png --input data=photos/c,d.PNG",
            "data=photos/*.[pP]*",
        ):
            report = self.json("run mean.json --input " + given)
            self.assertEqual(report["outputs"][0]["data"], [5, 5, 5, 1, 9, 2, 7, 7, 7])
            self.assertEqual(report["files"], ["photos/a.png", "photos/b.png", "photos/c,d.PNG"])
        self.refuses("run mean.json --input photos/*.jpg", "no file matches")

    def test_top_names_the_files(self):
        self.write("synset.txt", "\ufeffred\r\ngreen, leafy\r\nblue\r\n".encode("utf-16-le"))
        line = "run mean.json --input photos --top 1 --labels synset.txt"
        self.assertRegex(self.call(line).stdout, r" photos/b.png:\n +1 +9 +green, leafy\n")
        self.assertEqual(
            list(csv.reader(self.call(line + " --batch 2 --resize 1").stdout.splitlines())),
            [
                ["file", "m_output_top1_index", "m_output_top1_label", "m_output_top1_value"],
                ["photos/a.png", "0", "red", "5"],
                ["photos/b.png", "1", "green, leafy", "9"],
                ["photos/c,d.PNG", "0", "red", "7"],
            ],
        )

    def test_sizes_must_agree_within_a_batch(self):
        self.refuses("run mean.json --input photos --batch 2", "photos/b.png", "1x1", "1x2", "--resize")
