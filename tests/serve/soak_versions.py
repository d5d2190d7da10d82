"""Models of all four dialects, whose versions change under good and bad requests of changing shapes.

Every answer is right for the version that gave it, and memory stays flat. SYMGRAPH_SOAK_REQUESTS sets the
number of requests.
"""

import collections
import os
import random
import shutil
import signal
import struct
import unittest
from concurrent.futures import ThreadPoolExecutor

from lean_client import Client, encode
from serving import JSON_SIZE, ServerTest, binary_tensor, pack, raw_request, tensor
from test_pytorch import FILES, recorded

# isort: split
import graph_defs
import onnx_files
from harness import params, symbol

REQUESTS = int(os.environ.get("SYMGRAPH_SOAK_REQUESTS", "20000"))
CLIENTS, REQUESTS_PER_VERSION, PARTS = 4, 1000, 10
# A version's plans come and go with it, so each part of the run counts with its most memory.
WARM_PARTS, MOST_GROWTH = 4, 4 << 20
IDS, EMBEDDINGS = recorded("rows-inputs.npz", "input", "q"), recorded("rows-outputs.npz", "output", "f")


def mxnet_files(version):
    graph = symbol("x", "w", "b", ("FullyConnected", "y", [0, 1, 2], {"num_hidden": 1, "flatten": False}))
    weights = params({"arg:w": ([1, 2], [1, version]), "arg:b": ([1], [0])})
    return {"net-symbol.json": graph.encode(), "net-0000.params": weights}


def onnx_model_files(version):
    model = onnx_files.model(
        [onnx_files.node("y = MatMul x w")],
        [onnx_files.port("x", "batch", "length", 2)],
        [onnx_files.external("w", [2, 1], "w.bin")],
    )
    return {"model.onnx": onnx_files.binary(model), "w.bin": struct.pack("<2f", 1, version)}


def tensorflow_files(version):
    nodes = [
        graph_defs.placeholder("x", -1, -1, 2),
        graph_defs.const("w", "DT_FLOAT", [2], floatVal=[1, version]),
        graph_defs.const("axis", "DT_INT32", [], intVal=[2]),
        graph_defs.node("terms", "Mul", "x", "w"),
        graph_defs.node("y", "Sum", "terms", "axis"),
    ]
    return {"model.pb": graph_defs.binary({"node": nodes})}


# All but PyTorch's turn each pair (a, b) into a + version * b.
MODELS = {
    "mxnet": mxnet_files,
    "onnx": onnx_model_files,
    "tensorflow": tensorflow_files,
    "pytorch": lambda version: {"model.pt2": (FILES / "rows.pt2").read_bytes()},
}


def request_for(choose, model, name, shape, values, datatype):
    if choose.random() < 0.5:
        return raw_request(model, encode(tensor(name, shape, values, datatype)))
    data = pack(datatype, values)
    head = encode(binary_tensor(name, shape, len(data), datatype))
    return raw_request(model, head + data, **{JSON_SIZE: len(head)})


def good_request(choose, model):
    """The bytes, and whether an answer's data are right for a version."""
    if model == "pytorch":
        rows = choose.choices(range(6), k=choose.randint(1, 6))
        ids = [value for row in rows for value in IDS[5 * row : 5 * row + 5]]
        wanted = [value for row in rows for value in EMBEDDINGS[20 * row : 20 * row + 20]]
        request = request_for(choose, model, "input", [len(rows), 5], ids, "INT64")
        return request, lambda data, _: all(abs(a - b) < 1e-5 for a, b in zip(data, wanted, strict=True))
    shape = [choose.randint(1, 4), choose.randint(1, 200 if choose.random() < 0.02 else 8), 2]
    values = list(choose.randbytes(shape[0] * shape[1] * 2))
    pairs = list(zip(values[::2], values[1::2], strict=True))
    request = request_for(choose, model, "x", shape, values, "FP32")
    return request, lambda data, version: data == [a + version * b for a, b in pairs]


def bad_request(choose, model):
    """The bytes, and the status."""
    name, datatype = ("input", "INT64") if model == "pytorch" else ("x", "FP32")
    kind, width = choose.randrange(4), choose.randrange(3, 60)
    body = encode(tensor(name, [1, 1, width], [0] * width, datatype))  # the shape fits no model
    if kind == 0:
        return raw_request(f"{model}/versions/{10**6 + width}", body), 404
    if kind == 1:
        body = body[: choose.randrange(len(body))]
    elif kind == 2:  # for PyTorch's, this fails only in the run
        body = encode(tensor(name, [1, 2], [0, 9 + width], "INT64"))
    return raw_request(model, body), 400


class VersionClient(Client):
    def send(self, count, least_versions):
        for _ in range(count):
            model = self.choose.choice(list(MODELS))
            if self.choose.random() < 0.005:
                self.abandon(good_request(self.choose, model)[0])
            if self.choose.random() < 0.2:
                request, wanted = bad_request(self.choose, model)
                status, answer = self.exchange(request)
                assert status == wanted, (request, status, answer)
                continue
            request, is_right = good_request(self.choose, model)
            status, answer = self.exchange(request)
            assert status == 200, (request, status, answer)
            version = int(answer["model_version"])
            assert version >= least_versions[model], (model, version, least_versions)
            assert is_right(answer["outputs"][0]["data"], version), (request, answer)


class Soak(ServerTest):
    def publish(self, model, version, damaged=False):
        for name, content in MODELS[model](version).items():
            self.write(f"models/{model}/.new/{name}", content[: len(content) // 2] if damaged else content)
        (self.folder / f"models/{model}/.new").rename(self.folder / f"models/{model}/{version}")

    def change(self, server, model, old, new, damaged):
        """Returns the version that is then served."""

        def states():
            entries = server.call("POST", "/v2/repository/index").json
            return {int(entry["version"]): entry["state"] for entry in entries if entry["name"] == model}

        self.publish(model, new, damaged)
        server.process.send_signal(signal.SIGHUP)
        server.wait_until(lambda: states().get(new) == ("UNAVAILABLE" if damaged else "READY"))
        kept, dropped = (old, new) if damaged else (new, old)
        shutil.rmtree(self.folder / f"models/{model}/{dropped}")
        server.process.send_signal(signal.SIGHUP)
        server.wait_until(lambda: states() == {kept: "READY"})
        return kept

    def test_requests_while_versions_change(self):
        versions = dict.fromkeys(MODELS, 1)
        for model in MODELS:
            self.publish(model, 1)
        server = self.serve("--repository models --sessions 2")
        clients = [VersionClient(server, seed) for seed in range(CLIENTS)]
        changes, choose, memory = REQUESTS // REQUESTS_PER_VERSION, random.Random(0), [0] * PARTS
        with ThreadPoolExecutor(CLIENTS) as threads:
            for turn in range(changes):
                count, model = REQUESTS_PER_VERSION // CLIENTS, list(MODELS)[turn % len(MODELS)]
                sending = [threads.submit(client.send, count, dict(versions)) for client in clients]
                versions[model] = self.change(server, model, versions[model], turn + 2, choose.random() < 0.3)
                for each in sending:
                    each.result()
                part = turn * PARTS // changes
                memory[part] = max(memory[part], server.metric("process_resident_memory_bytes"))
        for client in clients:
            client.close()
        statuses = sum((client.statuses for client in clients), collections.Counter())
        print("statuses:", dict(statuses), "\nresident MiB:", [round(size / 2**20, 1) for size in memory])
        self.assertEqual(sum(statuses.values()), REQUESTS)
        self.assertGreater(min(versions.values()), 1)
        server.wait_until(lambda: server.metric("symgraph_buffered_bytes") == 0)
        if not server.sanitized:
            self.assertLess(max(memory) - max(memory[:WARM_PARTS]), MOST_GROWTH)


if __name__ == "__main__":
    unittest.main()
