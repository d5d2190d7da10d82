#!/usr/bin/env python3
"""Records what real MXNet gives for the case table."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import oracle
from cases.table import Case, Output, Variable
from oracle import mx
from recording import (
    HERE,
    Recording,
    case_table,
    describe_variable,
    error_entry,
    has_values,
    seeded_arrays,
    type_entry,
)


class Graph:
    """A case's symbol JSON, with its variables by name."""

    def __init__(self, case):
        self.nodes, self.numbers, self.variables = [], {}, {}
        if case.export:
            self.json = self.export(case)
            return
        heads = [self.edge(head) for head in case.inputs] if case.op is None else self.all_outputs(case)
        attrs = {"mxnet_version": ["int", case.version]}
        if case.numpy_shapes:
            attrs["is_np_shape"] = ["int", 1]
        arguments = [i for i, node in enumerate(self.nodes) if node["op"] == "null"]
        self.json = {"nodes": self.nodes, "arg_nodes": arguments, "heads": heads, "attrs": attrs}

    def export(self, case):
        symbols = [mx.sym.var(self.add_variable(variable)) for variable in case.inputs]
        with mx.name.NameManager():
            heads = case.export(mx, *symbols)
        return json.loads((mx.sym.Group(heads) if isinstance(heads, list | tuple) else heads).tojson(False))

    def add_variable(self, variable):
        name = variable.name or f"{variable.role[0]}{len(self.variables)}"
        self.variables[name] = variable
        return name

    def all_outputs(self, case):
        number = self.number(case)
        try:
            count = oracle.output_count(case.op, self.nodes[number].get("attrs", {}))
        except mx.MXNetError:
            count = len(case.output_types or [None])
        return [[number, index, 0] for index in range(count)]

    def edge(self, source):
        node, index = (source.node, source.index) if isinstance(source, Output) else (source, 0)
        return [self.number(node), index, 0]

    def number(self, source):
        if source not in self.numbers:
            if isinstance(source, Variable):
                node = {"op": "null", "name": self.add_variable(source), "inputs": []}
            else:
                inputs = [self.edge(each) for each in source.inputs]
                node = {"op": source.op, "name": f"n{len(self.nodes)}", "inputs": inputs}
                if attrs := attribute_strings(source):
                    node["attrs"] = attrs
            self.numbers[source] = len(self.nodes)
            self.nodes.append(node)
        return self.numbers[source]


def attribute_strings(node):
    attrs = {key: str(value) for key, value in node.attrs.items()}
    try:
        _, counter = oracle.operator_info(node.op)
    except mx.MXNetError:
        return attrs
    if counter:
        attrs.setdefault(counter, str(len(node.inputs)))
    return attrs


def describe(source, depth=0):
    if isinstance(source, Output):
        return f"{describe(source.node, depth)}[{source.index}]"
    if isinstance(source, Variable):
        return describe_variable(source)
    if depth > 1:
        return source.op
    parts = [describe(each, depth + 1) for each in source.inputs]
    parts += [f"{key}={value}".replace(" ", "") for key, value in source.attrs.items() if depth == 0]
    return f"{source.op or 'group'}({' '.join(parts)})"


class MXNetRecording(Recording):
    def add(self, case, name):
        graph = Graph(case)
        runs = case.output_types is None and all(map(has_values, graph.variables.values()))
        arrays = seeded_arrays(name, graph.variables) if runs else {}
        variables = {}
        for key, each in graph.variables.items():
            if each.role != "label":
                variables[key] = self.tensor_entry(arrays[key]) if runs else type_entry(each)
                variables[key].update({"parameter": True} if each.role == "parameter" else {})
                variables[key].update({"inferred": ["shape", "dtype"]} if each.must_be_inferred else {})
                variables[key].update({} if each.hideable else {"unusual": True})
        line = {"name": name, "variables": variables}
        if case.error:
            line["error"] = error_entry(case)
        elif case.output_types is not None:
            line["outputs"] = [type_entry(output) for output in case.output_types]
            if not variables:
                line["inference_only"] = True
            for entry, expected in zip(variables.values(), case.input_types or [], strict=False):
                entry["becomes"] = type_entry(expected)
        elif case.reference:
            outputs = case.reference(*(arrays[key] for key in variables))
            outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
            line["outputs"] = [self.tensor_entry(np.asarray(output)) for output in outputs]
        else:
            line["outputs"] = self.ask_mxnet(case, graph, arrays, variables)
        self.append(line, case, graph.json)

    def ask_mxnet(self, case, graph, arrays, variables):
        symbol = mx.sym.load_json(json.dumps(graph.json))
        parameters = [key for key, entry in variables.items() if "parameter" in entry]
        if parameters:
            shapes = {key: array.shape for key, array in arrays.items() if key not in parameters}
            inferred = oracle.inferred_shapes(symbol, shapes)
            if all(inferred.get(key) == arrays[key].shape for key in parameters):
                for key in parameters:
                    variables[key].setdefault("inferred", ["shape"])
        entry = self.tensor_entry if case.compares_values else type_entry
        outputs = zip(symbol.list_outputs(), oracle.run(symbol, arrays), strict=True)
        return [{"name": name, **entry(array)} for name, array in outputs]


def record(family, cases, folder, verbose=False):
    """Returns the number of cases that could not be recorded; they are reported and left out."""
    recording, failures = MXNetRecording(family), 0
    for case in cases:
        case = Case(None, (case,)) if isinstance(case, Output) else case
        name = recording.unique_name(describe(case))
        if verbose:
            print(name, file=sys.stderr, flush=True)
        try:
            with mx.np_shape(case.numpy_shapes):
                recording.add(case, name)
        except (mx.MXNetError, ValueError, TypeError, IndexError) as error:
            failures += 1
            print(f"{name}: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
    recording.write(folder)
    return failures


def record_names(folder):
    """A line for each operator of operators.txt: its name, then the aliases that MXNet registers."""
    lines = (HERE / "operators.txt").read_text().splitlines()
    listed = [name for line in lines if line[:1] != "#" for name in line.split()]
    registered = {name: oracle.operator_info(name)[0] for name in oracle.operator_names()}
    # Only GPU builds register CuDNNBatchNorm.
    aliases = {name: [] for name in sorted({registered.get(name, name) for name in listed})}
    for name, canonical in registered.items():
        if canonical in aliases and name != canonical:
            aliases[canonical].append(name)
    (folder / "names.txt").write_text("".join(" ".join([k, *v]) + "\n" for k, v in aliases.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="modules of cases/; all of them by default")
    parser.add_argument("--into", type=Path, default=HERE / "recordings")
    parser.add_argument("--verbose", action="store_true", help="name each case first, to find a crash")
    arguments = parser.parse_args()
    if not arguments.families:
        record_names(arguments.into)
    failures = 0
    for family, cases in case_table("cases", arguments.families).items():
        failures += record(family, cases, arguments.into, arguments.verbose)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
