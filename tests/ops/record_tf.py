#!/usr/bin/env python3
"""Records what real TensorFlow gives for tf_cases/. A family's files are named tf_FAMILY."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from corpus import SKIPPED

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

try:
    import numpy as np
    import tensorflow as tf
    from google.protobuf import json_format
    from recording import (
        HERE,
        Recording,
        case_table,
        describe_variable,
        error_entry,
        seeded_arrays,
        type_entry,
    )
except ImportError:
    print("Skipped: TensorFlow is missing; run scripts/setup-tensorflow")
    sys.exit(SKIPPED)

v1 = tf.compat.v1


def build(case, arrays):
    """The GraphDef, the names of its outputs, and those of its table initialisers."""
    with tf.Graph().as_default() as graph:
        tensors = []
        for (name, array), variable in zip(arrays.items(), case.inputs, strict=True):
            if variable.role == "parameter":
                tensors.append(tf.constant(array, variable.dtype, name=name))
            else:
                shape = variable.shape if case.static_shapes else [None] * len(variable.shape)
                tensors.append(v1.placeholder(variable.dtype, shape, name))
        outputs = [each.name for each in tf.nest.flatten(case.export(*tensors))]
        initialisers = [each.name for each in v1.get_collection(v1.GraphKeys.TABLE_INITIALIZERS)]
    graph_def = graph.as_graph_def()
    if case.rewrite:
        case.rewrite(graph_def)
    return graph_def, outputs, initialisers


def run(graph_def, outputs, initialisers, feeds):
    """Without TensorFlow's optimisers, so that each operator's own kernel answers."""
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")
        session.run(initialisers)
        results = session.run(outputs, {f"{name}:0": array for name, array in feeds.items()})
    return [np.asarray(each, object if isinstance(each, bytes) else None) for each in results]


def graph_json(graph_def):
    """Protobuf's maps have no order, so the keys are sorted to keep recordings the same."""
    return json.loads(json_format.MessageToJson(graph_def, sort_keys=True))


class TensorFlowRecording(Recording):
    def add(self, case):
        variables = {each.name or f"{each.role[0]}{i}": each for i, each in enumerate(case.inputs)}
        trial = build(case, seeded_arrays("", variables))[0]
        operators = list(dict.fromkeys(n.op for n in trial.node if n.op not in ("Const", "Placeholder")))
        name = self.unique_name(
            f"{'+'.join(operators[-3:])}({' '.join(map(describe_variable, case.inputs))})"
        )
        self.current = name
        arrays = seeded_arrays(name, variables)
        feeds = {key: array for key, array in arrays.items() if variables[key].role != "parameter"}
        graph_def, outputs, initialisers = build(case, arrays)
        line = {"name": name, "variables": {}, "chosen_outputs": outputs}
        for key, array in feeds.items():
            line["variables"][key] = self.tensor_entry(array) | (
                {} if variables[key].hideable else {"unusual": True}
            )
        if case.error:
            line["error"] = error_entry(case)
            if case.error[0] == "invalid":
                self.confirm_failure(graph_def, outputs, initialisers, feeds)
        else:
            if case.reference:
                results = map(np.asarray, tf.nest.flatten(case.reference(*arrays.values())))
            else:
                results = run(graph_def, outputs, initialisers, feeds)
            entry = self.tensor_entry if case.compares_values else type_entry
            line["outputs"] = [{"name": n, **entry(each)} for n, each in zip(outputs, results, strict=True)]
        self.append(line, case, graph_json(graph_def))

    def confirm_failure(self, *arguments):
        try:
            run(*arguments)
        except (tf.errors.OpError, ValueError):
            return
        raise ValueError("TensorFlow accepts what the case calls invalid")


def record(family, cases, folder):
    """Returns the number of cases that could not be recorded; they are reported and left out."""
    recording, failures = TensorFlowRecording(f"tf_{family}"), 0
    for number, case in enumerate(cases):
        recording.current = f"{family}, case {number}"
        try:
            recording.add(case)
        except (tf.errors.OpError, ValueError, TypeError) as error:
            failures += 1
            print(f"{recording.current}: {getattr(error, 'message', str(error))[:300]}", file=sys.stderr)
    recording.write(folder)
    return failures


def case_names(folder):
    return {json.loads(line)["name"] for path in folder.glob("tf_*.jsonl") for line in path.open()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="modules of tf_cases/; all of them by default")
    parser.add_argument("--into", type=Path, default=HERE / "recordings")
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a case is not recorded"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if arguments.check else arguments.into
        failures = sum(record(*each, folder) for each in case_table("tf_cases", arguments.families).items())
        stale = case_names(folder) - case_names(arguments.into)
    for name in sorted(stale):
        print(f"FAILED: {name} is not recorded; run record_tf.py")
    return 1 if failures or stale else 0


if __name__ == "__main__":
    sys.exit(main())
