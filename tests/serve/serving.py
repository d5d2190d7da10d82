"""Starts the server on a free loopback port, and talks to it. Needs the standard library alone."""

import http.client
import json
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from harness import PROGRAM, SANITIZERS, ProgramTest, symbol

PATIENCE = 120  # seconds, for what should take none
JSON_SIZE = "Inference-Header-Content-Length"
# To NumPy's name and the code of `struct`.
DATATYPES = {
    "BOOL": ("bool", "?"),
    "INT8": ("int8", "b"),
    "INT16": ("int16", "h"),
    "INT32": ("int32", "i"),
    "INT64": ("int64", "q"),
    "UINT8": ("uint8", "B"),
    "UINT16": ("uint16", "H"),
    "UINT32": ("uint32", "I"),
    "UINT64": ("uint64", "Q"),
    "FP16": ("float16", "e"),
    "FP32": ("float32", "f"),
    "FP64": ("float64", "d"),
}


def tf_node(op, name, *inputs, **dtypes):
    attrs = {key: {"type": "DT_" + dtype} for key, dtype in dtypes.items()}
    return {"op": op, "name": name, "input": list(inputs), "attr": attrs}


def tf_graph(*nodes):
    return json.dumps({"node": nodes})


MODELS = {
    "same": symbol("x", ("_copy", "y", [0], {})),
    "pair": symbol(
        "a", "b", ("elemwise_add", "sum", [0, 1], {}), ("elemwise_sub", "gap", [0, 1], {}), heads=[2, 3]
    ),
    # Row i of a table whose rows are [2i, 2i + 1].
    "rows": symbol(
        "i",
        ("_arange", "numbers", [], {"start": 0, "stop": 20}),
        ("Reshape", "table", [1], {"shape": (10, 2)}),
        ("take", "y", [2, 0], {}),
    ),
    # A column of n elements gives n x n.
    "outer": symbol("x", ("dot", "y", [0, 0], {"transpose_b": True})),
    "words": tf_graph(tf_node("Placeholder", "x", dtype="STRING"), tf_node("Identity", "y", "x", T="STRING")),
}


def dense(rows):
    """What the node fc of the model `net` gives, flat."""
    return [value for a, b in rows for value in (a, b, a + b - 10)]


def tensor(name, shape, data, datatype="FP32"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def pack(datatype, values):
    if datatype == "BYTES":
        return b"".join(struct.pack("<I", len(value)) + value for value in values)
    return struct.pack(f"<{len(values)}{DATATYPES[datatype][1]}", *values)


def binary_tensor(name, shape, size, datatype="FP32"):
    return {"name": name, "shape": shape, "datatype": datatype, "parameters": {"binary_data_size": size}}


def raw_request(model, body, **headers):
    """The bytes of a POST. In the names of headers, _ stands for -."""
    headers = {"Host": "test", "Content_Length": len(body), **headers}
    lines = [f"{key.replace('_', '-')}: {value}\r\n" for key, value in headers.items() if value is not None]
    return f"POST /v2/models/{model}/infer HTTP/1.1\r\n{''.join(lines)}\r\n".encode() + body


class Response:
    def __init__(self, received):
        self.status, self.headers, self.body = received.status, received.headers, received.read()
        self.binary = self.body[int(self.headers.get(JSON_SIZE, len(self.body))) :]

    @classmethod
    def read(cls, connection):
        received = http.client.HTTPResponse(connection)
        received.begin()
        return cls(received)

    @property
    def json(self):
        return json.loads(self.body[: len(self.body) - len(self.binary)])

    @property
    def data(self):
        assert self.status == 200, self.body
        return self.json["outputs"][0]["data"]


class Server:
    def __init__(self, folder, words):
        self.log_path = folder / f"log{id(self)}"
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [PROGRAM, "serve", "--port", "0", *words],
                cwd=folder,
                env={**os.environ, **SANITIZERS},
                stderr=log,
            )

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def sanitized(self):
        """A sanitizer holds on to freed memory, and finds leaks itself when the server ends."""
        return re.search(rb"__[at]san_init", PROGRAM.read_bytes()) is not None

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert self.process.poll() is None or condition(), self.log
            assert time.monotonic() < deadline, self.log
            time.sleep(0.005)
        return result

    def wait_for_port(self):
        found = self.wait_until(lambda: re.search(r"listening on http://(.*):(\d+)\n", self.log))
        self.host, self.port = found[1], int(found[2])

    def connect(self):
        return socket.create_connection((self.host, self.port), timeout=PATIENCE)

    def call(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE)
        try:
            connection.request(method, path, body, headers or {})
            return Response(connection.getresponse())
        finally:
            connection.close()

    def get(self, path):
        return self.call("GET", path)

    def post(self, model, body, headers=None):
        return self.call("POST", f"/v2/models/{model}/infer", body, headers)

    def infer(self, model, *inputs, binary=None, **members):
        body = json.dumps({"inputs": inputs, **members}).encode()
        if binary is None:
            return self.post(model, body)
        return self.post(model, body + binary, {JSON_SIZE: len(body)})

    def infer_at_once(self, model, inputs):
        with ThreadPoolExecutor(len(inputs)) as threads:
            return list(threads.map(lambda one: self.infer(model, one), inputs))

    def metric(self, name, **labels):
        text = ",".join(f'{key}="{value}"' for key, value in labels.items())
        start = f"{name}{{{text}}} " if labels else f"{name} "
        lines = self.get("/metrics").body.decode().splitlines()
        (value,) = (line[len(start) :] for line in lines if line.startswith(start))
        return float(value)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        assert status == 0, f"status {status}: {self.log}"


class ServerTest(ProgramTest):
    """Has the model `net` and those of MODELS. Every server must end with status 0."""

    def setUp(self):
        super().setUp()
        for name, graph in MODELS.items():
            self.write(name + ".json", graph)

    def serve(self, line, *more_words):
        server = Server(self.folder, [*line.split(), *more_words])
        self.addCleanup(server.stop)
        server.wait_for_port()
        return server

    def connect(self, server):
        connection = server.connect()
        self.addCleanup(connection.close)
        return connection

    def refuses_to_serve(self, line, *parts, status=1):
        server = Server(self.folder, line.split())
        self.addCleanup(server.process.wait)
        self.addCleanup(server.process.kill)
        server.wait_until(lambda: server.process.poll() is not None or "listening" in server.log)
        self.assertEqual(server.process.poll(), status, server.log)
        for part in parts:
            self.assertIn(part, server.log)

    def assert_error(self, response, status, *parts):
        self.assertEqual(response.status, status, response.body)
        self.assertEqual(response.headers["Content-Type"], "application/json")
        self.assertEqual(list(response.json), ["error"])
        for part in parts:
            self.assertIn(part, response.json["error"])
