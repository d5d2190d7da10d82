"""Small files that claim or unpack to a lot. Each is refused by name, under a cap that would otherwise end it
as a lack of memory. tests/runtime/test_limits.c has the limits on a graph's size."""

import gzip
import io
import json
import resource
import struct
import tarfile
import zipfile

import sgm_file
from graph_defs import const, graph_def, node
from harness import PROGRAM, ProgramTest, npy, symbol

CAP_BYTES = 256 << 20
CLAIM = 1 << 29  # float32 elements: 2 GiB
PARAMS_V2 = 0xF993FAC9


def tar_header(name, size):
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf()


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
    @classmethod
    def setUpClass(cls):
        cls.sanitized = b"san_init" in PROGRAM.read_bytes()

    def prepare_process(self):
        if not self.sanitized:  # whose shadow memory would count
            resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))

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
            ],
        )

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

    def test_names(self):
        splits = [("split", "s" * 4000, [i], {"num_outputs": 65536}) for i in range(100)]
        self.assert_refused(
            "inspect file",
            [(symbol("x" * 4097), "4096 bytes"), (symbol("x", *splits), "those of all outputs")],
        )
