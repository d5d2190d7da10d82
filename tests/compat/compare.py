"""Runs predict.c against one library, and compares what it prints with what MXNet printed."""

import argparse
import importlib.util
import itertools
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
RECORDING = HERE / "mxnet_output.txt"
HEADER = HERE.parent.parent / "include/symgraph/compat/mxnet/c_predict_api.h"
SKIPPED = 77
# MXPredCreateMultiThread insists on this engine. Subgraphs rename nodes, and miss weights that are set late.
MXNET_SETTINGS = {
    "MXNET_ENGINE_TYPE": "NaiveEngine",
    "MXNET_SUBGRAPH_BACKEND": "NONE",
    "OMP_NUM_THREADS": "1",
}


def output_of(*command, **environment):
    return subprocess.run(
        command, env={**os.environ, **environment}, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def run_with_mxnet(compiler):
    spec = importlib.util.find_spec("mxnet")
    if spec is None:
        print("Skipped: run scripts/setup-mxnet")
        sys.exit(SKIPPED)
    package = Path(spec.origin).parent
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "predict"
        flags = [f"-I{package}/include", f"-L{package}", f"-Wl,-rpath,{package}", "-lmxnet", "-pthread"]
        output_of(*compiler, HERE / "predict.c", "-o", program, *flags)
        return output_of(program, HERE / "models", "mxnet", **MXNET_SETTINGS)


def same_word(ours, theirs):
    if all(re.fullmatch(r"-?\d+\.\d+", word) for word in (ours, theirs)):
        return math.isclose(float(ours), float(theirs), rel_tol=1e-5, abs_tol=1e-6)
    return ours == theirs


def compare(text):
    differences = 0
    for got, wanted in itertools.zip_longest(
        text.splitlines(), RECORDING.read_text().splitlines(), fillvalue=""
    ):
        if not all(
            same_word(*pair) for pair in itertools.zip_longest(got.split(), wanted.split(), fillvalue="")
        ):
            print(f"got    {got}\nwanted {wanted}")
            differences += 1
    return differences == 0


def exports_only_the_interface(library):
    declared = set(re.findall(r"^MXNET_DLL .*?(MX\w+)\(", HEADER.read_text(), re.MULTILINE))
    symbols = [line.split() for line in output_of("nm", "-D", "--defined-only", library).splitlines()]
    exported = {name for _, kind, name in symbols if kind == "T" and not name.startswith("_")}
    if exported != declared or len(declared) != 17:
        print(f"{len(declared)} functions are declared; not in both: {sorted(exported ^ declared)}")
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="replace the recording by MXNet's output")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--ours", nargs=2, metavar=("PROGRAM", "LIBRARY"))
    which.add_argument("--mxnet", nargs=argparse.REMAINDER, help="the C compiler's command")
    arguments = parser.parse_args()
    if arguments.ours:
        program, library = arguments.ours
        return compare(output_of(program, HERE / "models")) and exports_only_the_interface(library)
    text = run_with_mxnet(arguments.mxnet)
    if arguments.record:
        RECORDING.write_text(text)
    return compare(text)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
