"""Writes the C file that holds a hash of the library's sources: build_id.py OUTPUT DEPFILE ROOT

The version does not change between builds, and a linker's build id differs between the program and
the shared library, which must accept each other's target parts.
"""

import hashlib
import sys
from pathlib import Path

LAYERS = ["base", "formats", "graph", "infer", "ir", "ops", "dialects", "codegen", "model", "runtime"]
FOLDERS = ["include", *(f"src/{layer}" for layer in LAYERS)]
SUFFIXES = {".c", ".h", ".cuh", ".py", ".build"}


def main() -> None:
    output, depfile, root = map(Path, sys.argv[1:])
    found = [path for folder in FOLDERS for path in (root / folder).rglob("*")]
    sources = sorted(path for path in found if path.suffix in SUFFIXES and not path.name.startswith("."))
    digest = hashlib.sha256()
    for path in sources:
        content = path.read_bytes()
        digest.update(f"{path.relative_to(root)}\0{len(content)}\0".encode() + content)
    output.write_text(
        f'#include "model/compiled/build_id.h"\nconst char sg_build_id[] = "{digest.hexdigest()}";\n'
    )
    names = [str(path).replace(" ", "\\ ") for path in [output, *sources]]
    depfile.write_text(f"{names[0]}: {' '.join(names[1:])}\n")


if __name__ == "__main__":
    main()
