"""Sets the numbers in graphs to extremes, each in turn, which a fuzzer would take hours to get through.
Usage: extremes.py SEEDS FOLDER"""

import json
import re
import sys
from pathlib import Path

import exported_programs

INTEGERS = [0, -1, 2**31 - 1, 2**34, 2**62, 2**63 - 1, 1 - 2**63]
REALS = [0, -1, "1e30", "nan"]
NUMBER = re.compile(r"(?<![\w.])-?\d[\d.e-]*")
NO_NUMBERS = re.compile(
    r'"(name|inputs?|output|heads|arg_nodes|tensorContent|rawData|s|strings|string(?:Val|Data)|__dtype__)":'
    r'("[^"]*"|\[.*?\](?=,"|}))'
)
OPERATOR = re.compile(r'"(?:op|opType)":"([^"]*)"')
LONGEST_SEED = 3000


def numbers(text):
    return list(NUMBER.finditer(NO_NUMBERS.sub(lambda match: " " * len(match[0]), text)))


def without_an_input(model, seen):
    """ONNX omits an input by an empty name."""
    for node in model["graph"].get("node", []):
        names = node.get("input", [])
        for position, name in enumerate(names):
            if (node["opType"], position) not in seen:
                seen.add((node["opType"], position))
                names[position] = ""
                yield json.dumps(model)
                names[position] = name


def variants(text, seen):
    """A number is passed over if the same operators have had it in the same place."""
    graph = json.loads(text)
    if "graph_module" in graph:
        yield from map(json.dumps, exported_programs.variants(graph, [*INTEGERS, 5, -7]))
        return
    if "opsetImport" in graph:
        yield from without_an_input(graph, seen)
    operators = frozenset(OPERATOR.findall(text))
    found = numbers(text)
    for match in found:
        before = text[: match.start()]
        key = re.findall(r'"(\w+)":', before)[-1]
        place = (
            operators,
            len(OPERATOR.findall(before)),
            key,
            len(NUMBER.findall(before[before.rindex(key) :])),
        )
        if place in seen or key in ("mxnet_version", "is_np_shape", "producer", "irVersion"):
            continue
        seen.add(place)
        twins = [other for other in found if other[0] == match[0]]
        for value in INTEGERS if match[0].lstrip("-").isdigit() else REALS:
            yield replaced(text, [match], value)
            # Sizes often have to agree.
            if len(twins) > 1 and match[0] not in ("0", "1") and value in (0, 2**31 - 1, 2**34, 2**62):
                yield replaced(text, twins, value)


def replaced(text, matches, value):
    for match in reversed(matches):
        text = f"{text[: match.start()]}{value}{text[match.end() :]}"
    return text


def main(seeds, folder):
    folder.mkdir(parents=True, exist_ok=True)
    seen = set()
    texts = [path.read_text() for path in sorted(seeds.iterdir()) if path.stat().st_size <= LONGEST_SEED]
    for index, variant in enumerate(dict.fromkeys(each for text in texts for each in variants(text, seen))):
        (folder / f"{index:05}").write_text(variant)


main(*map(Path, sys.argv[1:]))
