"""Gives a published graph seeded inputs and weights, runs it in MXNet, and judges results against that."""

import json
import math
import zlib
from collections import defaultdict

import numpy as np
import oracle
from oracle import mx

TOLERANCE = 1e-4  # relative L2 error
NEAR_TIE = 1e-5  # between scores that may change places
LOSS_HEADS = {"SoftmaxOutput", "Softmax", "SVMOutput"} | {
    f"{kind}RegressionOutput" for kind in ("Linear", "Logistic", "MAE")
}
SQUASHING = {
    "SoftmaxOutput",
    "Softmax",
    "softmax",
    "SoftmaxActivation",
    "LogisticRegressionOutput",
    "_npx_sigmoid",
}
REARRANGING = {"Reshape", "Flatten", "slice_axis", "transpose"}
SORTING = {"_contrib_box_nms", "_contrib_MultiBoxDetection"}


class PublishedGraph:
    def __init__(self, path, input_shapes):
        self.numpy_shapes = bool(json.loads(path.read_text()).get("attrs", {}).get("is_np_shape", [0, 0])[1])
        self.input_shapes = {name: tuple(shape) for name, shape in input_shapes.items()}
        weights = path.with_name("model-0000.params")
        self.has_weights = weights.exists()
        with mx.np_shape(self.numpy_shapes):
            self.read(path)
            stored = mx.nd.load(str(weights)) if self.has_weights else {}
            self.arrays = {key.split(":", 1)[-1]: value.asnumpy() for key, value in stored.items()}
            self.fill_variables()

    def read(self, path):
        graph = json.loads(mx.sym.load(str(path)).tojson(False))
        self.nodes, self.heads = graph["nodes"], graph["heads"]
        self.consumers = defaultdict(list)
        for number, node in enumerate(list(self.nodes)):
            if node["op"] in LOSS_HEADS:  # a label of its own, whose shape MXNet can infer
                node["inputs"][1] = [len(self.nodes), 0, 0]
                self.nodes.append({"op": "null", "name": f"unused{number}", "inputs": []})
            for slot, edge in enumerate(node["inputs"]):
                self.consumers[edge[0]].append((number, slot))
        self.heads, self.inner = self.without_labels()
        self.sorted_heads = self.heads_after_sorting()
        self.inner += filter(None, map(self.logits, self.heads))
        wanted = {
            "nodes": self.nodes,
            "arg_nodes": [],
            "heads": self.heads + self.inner,
            "attrs": graph["attrs"],
        }
        self.symbol = mx.sym.load_json(json.dumps(wanted))

    def without_labels(self):
        """The heads that need no label and, if there are none, the last inner entries that need none."""
        needy, edges = set(), []
        for number, node in enumerate(self.nodes):
            if node["name"].endswith("label") or any(edge[0] in needy for edge in node["inputs"]):
                needy.add(number)
                edges += [e for e in node["inputs"] if e[0] not in needy and self.nodes[e[0]]["op"] != "null"]
        heads = [head for head in self.heads if head[0] not in needy]
        return heads, [] if heads else edges

    def heads_after_sorting(self):
        reached = set()
        for number, node in enumerate(self.nodes):
            if node["op"] in SORTING or any(edge[0] in reached for edge in node["inputs"]):
                reached.add(number)
        return [index for index, head in enumerate(self.heads) if head[0] in reached]

    def logits(self, head):
        node = self.nodes[head[0]]
        while node["op"] in REARRANGING:
            node = self.nodes[node["inputs"][0][0]]
        return node["inputs"][0] if node["op"] in SQUASHING else None

    def fill_variables(self):
        known = {**{name: array.shape for name, array in self.arrays.items()}, **self.input_shapes}
        shapes = oracle.inferred_shapes(self.symbol, known)
        numbers = {node["name"]: i for i, node in enumerate(self.nodes) if node["op"] == "null"}
        for name in self.symbol.list_inputs():
            if name not in self.arrays:
                random = np.random.default_rng(zlib.crc32(name.encode()))
                make = self.make_input if name in self.input_shapes else self.make_weight
                self.arrays[name] = make(name, numbers[name], shapes[name], random).astype(
                    np.float32, copy=False
                )

    def make_input(self, name, number, shape, random):
        consumer = self.nodes[self.consumers[number][0][0]]
        if consumer["op"] == "Embedding":
            return random.integers(int(consumer["attrs"]["input_dim"]), size=shape)
        if len(shape) == 1:  # sequence lengths: some steps are masked
            return np.full(shape, max(map(max, self.input_shapes.values())) * 3 // 4)
        if consumer["op"] == "_minus_scalar":  # pixels
            return random.uniform(0, 2 * float(consumer["attrs"]["scalar"]), shape)
        return random.standard_normal(shape)

    def gain(self, layer):
        """Keeps activations near 1: a rectifier halves their power, and a residual sum adds to it."""
        followers = [number for number, _ in self.consumers[layer]]
        kinds = {self.nodes[number]["op"] for number in followers}
        if kinds == {"BatchNorm"}:
            return self.gain(followers[0])
        return math.sqrt(2) if kinds & {"Activation", "LeakyReLU"} else 0.6 if "elemwise_add" in kinds else 1

    def make_weight(self, name, number, shape, random):
        layer, slot = self.consumers[number][0]
        op, attrs = self.nodes[layer]["op"], self.nodes[layer].get("attrs", {})
        if "anchor" in name:  # boxes, whether read as corners or as centres and sizes
            corners = random.uniform(0, 300, (math.prod(shape) // 4, 2))
            return np.hstack([corners, corners + random.uniform(20, 200, corners.shape)]).reshape(shape)
        if op in LOSS_HEADS:
            return np.zeros(shape)
        if op.endswith("Norm") and slot in (1, 4):
            return random.uniform(0.8, 1.2, shape)
        if op == "RNN":
            deviation = 1 / math.sqrt(int(attrs["state_size"]))
        elif op == "Embedding":
            deviation = 1
        else:
            deviation = self.gain(layer) / math.sqrt(math.prod(shape[1:])) if len(shape) > 1 else 0.1
        return (random.random(shape, np.float32) - 0.5) * np.float32(deviation * math.sqrt(12))

    def save_weights(self, path):
        states = set(self.symbol.list_auxiliary_states())
        names = [
            name for name in self.arrays if name not in self.input_shapes and not name.startswith("unused")
        ]
        with mx.np_shape(self.numpy_shapes):
            mx.nd.save(
                str(path),
                {("aux:" if n in states else "arg:") + n: mx.nd.array(self.arrays[n]) for n in names},
            )

    def expected(self):
        """MXNet's values of the heads, and of inner entries by the names that --output takes."""
        with mx.np_shape(self.numpy_shapes):
            values = oracle.run(self.symbol, self.arrays)
        for value in values:
            if not np.isfinite(value).all() or (value.size > 1 and np.ptp(value) == 0):
                raise AssertionError(f"an output of shape {value.shape} is constant or not finite in MXNet")
        names = [f"{self.nodes[edge[0]]['name']}:{edge[1]}" for edge in self.inner]
        return values[: len(self.heads)], dict(zip(names, values[len(self.heads) :], strict=True))


def without_near_ties(actual, expected):
    """Lines up the rows of a detector's outputs, (1, N, ...) each. Rows whose scores nearly tie may have
    changed places, and one that nearly ties with the last may have given way to another."""
    found, wanted = (
        np.hstack([each[0].reshape(each.shape[1], -1)[:, :6] for each in side]) for side in (actual, expected)
    )
    scores = wanted[:, 1]
    boxes = int((scores > 0).sum())
    if boxes < 10:
        raise AssertionError(f"MXNet detects only {boxes} boxes, too few to compare")
    rows, places = [], []
    for row in range(len(wanted)):
        tied = np.flatnonzero(np.abs(scores - scores[row]) <= NEAR_TIE)
        distances = np.abs(found[tied] - wanted[row]).sum(1)
        if (
            len(wanted) - 1 in tied
            and distances.min() > 1
            and abs(found[row, 1] - scores[row]) <= NEAR_TIE < scores[row]
        ):
            continue
        rows.append(row)
        places.append(tied[distances.argmin()] if row < boxes else row)
    return [each[:, places] for each in actual], [each[:, rows] for each in expected]


def compare(actual, expected, detections=()):
    """The relative error of each output. Fails if one is too large. `detections` lists the sorted ones."""
    types = [[(each.dtype.name, each.shape) for each in side] for side in (actual, expected)]
    if types[0] != types[1]:
        raise AssertionError(f"the outputs are {types[0]}, not {types[1]}")
    pairs = list(zip(actual, expected, strict=True))
    if detections:
        aligned = without_near_ties([actual[i] for i in detections], [expected[i] for i in detections])
        for index, *pair in zip(detections, *aligned, strict=True):
            pairs[index] = pair
    errors = [oracle.relative_error(*pair) for pair in pairs]
    if not all(error < TOLERANCE for error in errors):
        raise AssertionError("relative errors of " + ", ".join(f"{error:.1e}" for error in errors))
    return errors
