"""Small files that claim or unpack to a lot. Each is refused by name, under a cap that would otherwise end it
as a lack of memory. tests/model/test_graph_limits.c has the limits on a graph's size."""

import gzip
import io
import json
import os
import resource
import struct
import tarfile
import zipfile

import sgm_file
from graph_defs import const, graph_def, node, placeholder
from harness import IDENTITY, PROGRAM, ProgramTest, npy, symbol
from test_graph_def import call, function
from test_images import png

CLAIM = 1 << 29  # float32 elements: 2 GiB
PARAMS_V2 = 0xF993FAC9


def tar_header(name, size):
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf(tarfile.GNU_FORMAT)


def nested(depth):
    content = nested(depth - 1) if depth > 1 else b""
    return tar_header("inner.tar", len(content)) + content + bytes(1024)


def jpeg(side, scans):
    """A progressive grey one. Each scan says again, in one bit, that the first block is mid-grey."""

    def segment(marker, content):
        return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content

    tables = segment(0xDB, b"\0" + b"\1" * 64) + segment(0xC4, b"\0\1" + bytes(16))
    frame = segment(0xC2, struct.pack(">BHH4B", 8, side, side, 1, 1, 0x11, 0))
    return b"\xff\xd8" + tables + frame + (segment(0xDA, b"\1\1\0\0\0\0") + b"\x7f") * scans + b"\xff\xd9"


def zip_that_claims(name, content, size):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return stream.getvalue().replace(struct.pack("<I", len(content)), struct.pack("<I", size))


def params_of(*arrays):
    return struct.pack("<3Q", 0x112, 0, len(arrays)) + b"".join(arrays) + struct.pack("<Q", 0)


def without_rows(rows):
    """A row-sparse float32 array of shape (rows, 1) that stores none of them."""
    return struct.pack("<Ii i2q i2q 3i iiq", PARAMS_V2, 1, 2, 0, 1, 2, rows, 1, 1, 0, 0, 6, 1, 0)


class Limits(ProgramTest):
    cap_bytes = 256 << 20

    @classmethod
    def setUpClass(cls):
        cls.sanitized = b"san_init" in PROGRAM.read_bytes()

    def prepare_process(self):
        if not self.sanitized:  # whose shadow memory would count
            resource.setrlimit(resource.RLIMIT_DATA, (self.cap_bytes, self.cap_bytes))

    def assert_refused(self, line, cases):
        for content, cause in cases:
            with self.subTest(cause):
                self.write("file", content)
                self.refuses(line, cause)

    def test_archives(self):
        zeros = gzip.compress(bytes(1 << 24), mtime=0)
        self.assert_refused(
            "inspect file",
            [
                (gzip.compress(tar_header("a.params", 4 * CLAIM)), "100 times the archive's size"),
                (zip_that_claims("a.params", b"x" * 777, 4 * CLAIM), "100 times the archive's size"),
                (gzip.compress(tar_header("a", 0)) + zeros * 64, "unpacks to more than the limit"),
                (gzip.compress(tar_header("a", 0) * 100001, 1), "100000 files"),
                (nested(5), "nested deeper than the limit of 4"),
            ],
        )

    def write_with_a_hole(self, start, size):
        self.write("file", start)
        os.truncate(self.folder / "file", size)

    def test_a_large_archive(self):
        self.write_with_a_hole(tar_header("a.params", 65 << 30), 1 << 30)
        self.refuses("inspect file", "64 GiB in all")

    def test_a_safetensors_header(self):
        self.write_with_a_hole(struct.pack("<Q", CLAIM) + b"{", 2 * CLAIM)
        self.refuses("inspect net --params file", "limit of 100000000 bytes")

    def test_strings_without_width(self):
        self.write("file", npy([CLAIM], []).replace(b"<f4", b"<U0"))
        self.refuses("inspect net --params file", "1048576 strings of width 0")

    def test_images(self):
        self.write("same.json", IDENTITY)
        line = "run same.json --shape 1x1x8x8 --input file"
        self.write("file", jpeg(8, 500))
        self.assertEqual(self.data(line.removeprefix("run ")), [128] * 64)
        self.assert_refused(
            line,
            [
                (jpeg(8, 501), "limit of 500 scans"),
                (jpeg(16385, 1), "pixels pass the limit"),
                (png(16385, 16385, []), "pixels pass the limit"),
            ],
        )

    def test_csv_lines(self):
        self.write("file.csv", b'1,2\n3,"' + b"4" * (65 << 20))
        self.refuses("run net --input file.csv", "line 2", "limit of 64 MiB")
        self.cap_bytes = 512 << 20  # a value takes 26 bytes until the line ends
        self.write("file.csv", b"1," * (3 << 23))
        self.refuses("run net --input file.csv", "line 1", "limit of 16777216 values")

    def test_functions(self):
        def doubling(level):
            calls = [call("a", f"f{level + 1}", "x"), call("b", f"f{level + 1}", "a:output:0")]
            return function(f"f{level}", ["x"], {"r": "b:output:0"}, *calls)

        self.cap_bytes = 512 << 20  # the limit is itself on memory
        library = {"function": [*map(doubling, range(40)), function("f40", ["x"], {"r": "x"})]}
        self.write("file", graph_def(placeholder("x"), call("y", "f0", "x"), library=library))
        self.refuses("inspect file", "expand to more than 256 MiB")

    def test_sizes_in_the_headers_of_weights(self):
        entry = {"w": {"dtype": "F32", "shape": [CLAIM], "data_offsets": [0, 4 * CLAIM]}}
        header = json.dumps(entry).encode()
        self.assert_refused(
            "inspect net-symbol.json --params file",
            [
                (struct.pack("<4Q", 0x112, 0, CLAIM, 0), "cut short"),
                (params_of(struct.pack("<Iiiq3i", PARAMS_V2, 0, 1, CLAIM, 1, 0, 0)), "cut short"),
                (struct.pack("<3QIiiQQ", 0x112, 0, 1, PARAMS_V2, 0, 0, 1, 4 * CLAIM), "cut short"),
                (npy([CLAIM], [1]), "cut short"),
                (b"\x93NUMPY\2\0" + struct.pack("<I", 4 * CLAIM) + b"{}", "cut short"),
                (zip_that_claims("w.npy", npy([CLAIM], [1]), 4 * CLAIM + 128), "claims more bytes"),
                (struct.pack("<Q", len(header)) + header, "cut short"),
                (struct.pack("<Q", 4 * CLAIM) + header, "cut short"),
            ],
        )

    def test_sparse_weights(self):
        self.assert_refused(
            "inspect net-symbol.json --params file", [(params_of(without_rows(CLAIM)), "once they are dense")]
        )

    def test_sizes_in_a_compiled_file(self):
        def enlarge(table):
            return table[:32] + struct.pack("<Q", 4 * CLAIM) + table[40:]

        self.call("compile net --portable --shape data=1x2 -o net.sgm")
        sections = sgm_file.read((self.folder / "net.sgm").read_bytes())
        self.assert_refused(
            "inspect file --copy-file",
            [
                (sgm_file.write(sections, edit_table=enlarge), "damaged"),
                (sgm_file.write(sections, count=CLAIM), "damaged"),
            ],
        )

    def test_constants(self):
        self.write("shard", bytes(8))
        weights = [{"name": "c", "shape": [CLAIM], "dtype": "float32"}]
        layers = {
            "modelTopology": {"node": [const("c", "DT_FLOAT", [CLAIM]), node("y", "Neg", "c")]},
            "weightsManifest": [{"paths": ["shard"], "weights": weights}],
        }
        self.assert_refused(
            "inspect file",
            [
                (graph_def(const("c", "DT_FLOAT", [CLAIM], floatVal=[1])), "repeat their last values"),
                (
                    graph_def(const("c", "DT_STRING", [1 << 20], stringVal=["eHh4" * 999])),
                    "repeat their last",
                ),
                (graph_def(const("c", "DT_FLOAT", [CLAIM], tensorContent="AAAA")), "bytes of its content"),
                (json.dumps(layers), "the shards have only 8 left"),
            ],
        )

    def test_sizes_beyond_64_bits(self):
        """Each would otherwise count as unknown, and take any size from its reader."""
        largest = 2**63 - 1
        for op, inputs, shape, attrs in [
            ("repeat", [0], "2x3", {"repeats": largest}),
            ("_npi_concatenate", [0, 0], f"{2**62}", {"num_args": 2, "axis": None}),
            ("_contrib_MultiBoxPrior", [0], f"1x1x{2**31}x{2**31}", {"sizes": (1, 2)}),
            ("_image_resize", [0], f"2x{2**60}x1", {"size": 64, "keep_ratio": True}),
            ("UpSampling", [0, 0], f"1x{2**62}x1x1", {"num_args": 2, "scale": 1, "sample_type": "nearest"}),
            ("im2col", [0], f"1x1x{largest}", {"kernel": (1,), "pad": (1,)}),
            ("im2col", [0], f"1x1x{2**31}x{2**31}", {"kernel": (1, 1), "pad": (2**30, 2**30)}),
        ]:
            with self.subTest(op):
                self.write("file", symbol("x", (op, "y", inputs, attrs)))
                self.refuses(f"inspect file --shape {shape}", "does not fit in 64 bits")

    def test_names(self):
        splits = [("split", "s" * 4000, [i], {"num_outputs": 65536}) for i in range(100)]
        self.assert_refused(
            "inspect file",
            [(symbol("x" * 4097), "4096 bytes"), (symbol("x", *splits), "those of all outputs")],
        )
