"""Images as inputs. Expected values are Pillow's and OpenCV's (make_images.py), or follow from arithmetic."""

import csv
import json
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
            self.assertEqual(len(recorded.namelist()), 29)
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
        self.write("cut.webp", (IMAGES / "lossy.webp").read_bytes()[:100])
        self.refuses("run same.json --input cut.webp", "cut.webp", "cut short")
        for content, cause in [
            ("", "empty"),
            ("GIF89a", "GIF; convert it"),
            ("text", "not a JPEG, PNG or WebP"),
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

    def test_a_crop_without_resizing(self):
        self.write("grid.png", png(5, 3, [range(50 * y, 50 * y + 15) for y in range(3)]))
        expected = [(50 + 3 * x + 2 - c - mean) / 2 for c, mean in enumerate((1, 2, 4)) for x in (1, 2)]
        self.assertEqual(
            self.data("same.json --input grid.png --crop 1x2 --bgr --mean 1,2,4 --std 2"), expected
        )

    def test_what_does_not_fit(self):
        self.write("wide.png", plain(1, width=5))
        self.refuses("run net --input wide.png", "wide.png", "--resize")
        self.refuses("run same.json --input two.png --crop 2", "two.png", "crop of 2x2")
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

    def test_a_batch_ends_where_the_size_changes(self):
        for name, value in [("d.png", 1), ("e.png", 2), ("f.png", 3)]:
            self.write("photos/" + name, plain(value))
        self.write("offsets.csv", "".join(f"{10 * i}\n" for i in range(6)))
        self.write(
            "plus.json",
            symbol("data", ("mean", "m", [0], {"axis": (2, 3)}), "k", ("broadcast_add", "s", [1, 2], {})),
        )
        for size in (2, 3, 9):
            found = self.data(f"plus.json --input data=photos --input k=offsets.csv --batch {size}")
            self.assertEqual(found[1::3], [5, 19, 27, 31, 42, 53])

    def test_a_hidden_image_is_read(self):
        self.write("photos/.first.png", plain(3))
        self.write("photos/._b.png", b"\0\5\x16\7\0\2\0\0Mac OS X")
        report = self.json("run mean.json --input photos")
        self.assertEqual(report["outputs"][0]["data"], [3, 3, 3, 5, 5, 5, 1, 9, 2, 7, 7, 7])
        self.write("photos/.first.png", "not an image")
        self.refuses("run mean.json --input photos", ".first.png")

    def test_the_content_counts_in_a_folder(self):
        self.write("photos/d.jfif", (IMAGES / "colour.jpg").read_bytes())
        self.write("photos/e.webp", (IMAGES / "lossy.webp").read_bytes())
        self.write("photos/f", plain(1))
        found = self.json("run mean.json --input photos")["files"]
        self.assertEqual(found[3:], ["photos/d.jfif", "photos/e.webp", "photos/f"])
        for name, content, cause in [
            ("z", b"BM" + bytes(60), "BMP"),
            ("z.tif", "", "empty"),
            ("z.pgm", "P2 1 1 9 0", "not a"),
        ]:
            self.write("photos/" + name, content)
            self.refuses("run mean.json --input photos --batch 1 --resize 1", "photos/" + name, cause)
            (self.folder / "photos" / name).unlink()

    def test_bad_images_are_skipped_on_request(self):
        for name, content in [("0.png", plain(1)[:40]), ("ab.gif", "GIF89a"), ("z.jpg", "")]:
            self.write("photos/" + name, content)
        for batch in ("", " --batch 1", " --batch 4"):
            line = "run mean.json --input photos --resize 1 --skip-bad" + batch
            done = self.call(line + " --json")
            report = json.loads(done.stdout)
            self.assertEqual(report["outputs"][0]["data"], [5, 5, 5, 1, 9, 2, 7, 7, 7])
            self.assertEqual(report["files"], ["photos/a.png", "photos/b.png", "photos/c,d.PNG"])
            self.assertEqual(report["skipped"], [0, 2, 5])
            for part in ("skipped row 0: photos/0.png", "row 2: photos/ab.gif", "skipped 3 of 6"):
                self.assertIn(part, done.stderr)
        self.assertIn("\nphotos/b.png,1,9,2\n", self.call(line).stdout)

    def test_outputs_of_differing_shapes_are_kept_for_each_image(self):
        self.write(
            "lines.json",
            symbol(
                "data",
                ("max", "m", [0], {"axis": (1, 2)}),
                ("min", "n", [0], {"axis": (1, 2, 3)}),
                heads=[1, 2],
            ),
        )
        line = "run lines.json --input photos"
        found = [(each.get("file"), each["shape"], each["data"]) for each in self.json(line)["outputs"]]
        self.assertEqual(
            found,
            [
                ("photos/a.png", [1, 2], [5, 5]),
                ("photos/b.png", [1, 1], [9]),
                ("photos/c,d.PNG", [1, 2], [7, 7]),
                (None, [3], [5, 1, 7]),
            ],
        )
        self.assertIn("m_output of photos/b.png: float32 1x1\n  9\n", self.call(line).stdout)
        self.assertEqual(
            self.call(line + " --batch 2").stdout.splitlines()[:3],
            [
                "file,m_output_shape,m_output_0,m_output_1,n_output",
                "photos/a.png,1x2,5,5,5",
                "photos/b.png,1x1,9,,1",
            ],
        )
        self.call(line + " --save out.npz")
        with zipfile.ZipFile(self.folder / "out.npz") as saved:
            names = [name.removesuffix(".npy") for name in saved.namelist()]
            self.assertEqual(names, ["m_output/0", "m_output/1", "m_output/2", "n_output", "input_files"])
            self.assertEqual(saved.read("m_output/1.npy")[-4:], struct.pack("<f", 9))
        self.call(line + " --batch 2 --expect out.npz")
        self.refuses(line + " --output m --save out.npy", "row 1", ".npz")

    def test_names_and_labels_stay_text_in_a_spreadsheet(self):
        self.write("=1+1.png", png(1, 1, [[1, 9, 2]]))
        self.write("labels", "red\r@SUM(1) \rblue\r")
        self.write("minus.json", symbol("data", ("_minus_scalar", "-m", [0], {"scalar": 10})))
        self.assertEqual(
            self.call(
                "run minus.json --input =1+1.png --batch 1 --top 1 --labels labels"
            ).stdout.splitlines(),
            [
                "file,'-m_output_top1_index,'-m_output_top1_label,'-m_output_top1_value",
                "'=1+1.png,1,'@SUM(1),-1",
            ],
        )
