"""Small seeds made of PyTorch's recorded cases, and their variants with extreme arguments."""

import copy
import json
import re

NAME = re.compile(r'"(?:as_)?name": "(\w+)"')
LONGEST_WHOLE = 8  # nodes


def names_in(arguments):
    return list(dict.fromkeys(NAME.findall(json.dumps(arguments))))


def alone(program, node):
    """A program of this one node, or None if it reads or gives a symbolic number."""
    graph = program["graph_module"]["graph"]
    inputs, outputs = names_in([each["arg"] for each in node["inputs"]]), names_in(node["outputs"])
    if not outputs or not set(inputs + outputs) <= graph["tensor_values"].keys():
        return None
    described = {name: graph["tensor_values"][name] for name in inputs + outputs}
    signature = {
        f"{kind}_specs": [{f"user_{kind}": {"arg": {"as_tensor": {"name": name}}}} for name in names]
        for kind, names in (("input", inputs), ("output", outputs))
    }
    module = {"graph": {"nodes": [node], "tensor_values": described}, "signature": signature}
    return {"graph_module": module, "schema_version": program["schema_version"]}


def seeds(programs):
    """Each form of each operator by itself, and programs that are short, or have symbols or subgraphs."""
    seen = set()
    for program in programs:
        nodes = program["graph_module"]["graph"]["nodes"]
        if len(nodes) <= LONGEST_WHOLE or program["range_constraints"] or "as_graph" in json.dumps(nodes):
            yield program
        for node in nodes:
            form = (node["target"], *(each["name"] for each in node["inputs"]))
            if form not in seen and (single := alone(program, node)):
                seen.add(form)
                yield single


def variants(program, integers):
    """In a program of one node, changes each number and operand's shape in turn, and drops each argument."""
    nodes = program["graph_module"]["graph"]["nodes"]
    for position, argument in enumerate(nodes[0]["inputs"] if len(nodes) == 1 else []):
        ((kind, value),) = argument["arg"].items()
        others = {"as_int": integers, "as_float": [0, -1, 1e30, "NaN"]}.get(kind, [])
        if kind == "as_ints":
            others = [
                [],
                value * 7,
                *([each, *value[1:]] for each in integers),
                *([each] * len(value) for each in integers),
            ]
        for other in [*({kind: each} for each in others), {"as_none": True}]:
            changed = copy.deepcopy(program)
            changed["graph_module"]["graph"]["nodes"][0]["inputs"][position]["arg"] = other
            yield changed
        changed = copy.deepcopy(program)
        del changed["graph_module"]["graph"]["nodes"][0]["inputs"][position]
        yield changed
        for name in names_in(value)[:2]:
            sizes = program["graph_module"]["graph"]["tensor_values"][name]["sizes"]
            zero, one = {"as_int": 0}, {"as_int": 1}
            for other in (
                [],
                sizes[1:],
                [zero] * len(sizes),
                [*sizes[:-1], {"as_int": 2**31}],
                [one] * (12 - len(sizes)) + sizes,
            ):
                changed = copy.deepcopy(program)
                changed["graph_module"]["graph"]["tensor_values"][name]["sizes"] = other
                yield changed
