"""Writes the C file that holds the device headers: embed.py OUTPUT HEADER..."""

import sys
from pathlib import Path


def main() -> None:
    output, *headers = map(Path, sys.argv[1:])
    lines = ['#include "codegen/cuda/jit/headers.h"']
    for number, header in enumerate(headers):
        characters = ",".join(map(str, header.read_text(encoding="ascii").encode() + b"\0"))
        lines.append(f"static const char text{number}[] = {{{characters}}};")
    names = ", ".join(f'"{header.name}"' for header in headers)
    texts = ", ".join(f"text{number}" for number in range(len(headers)))
    lines += [
        f"const int sg_cuda_header_count = {len(headers)};",
        f"const char *const sg_cuda_header_names[] = {{{names}}};",
        f"const char *const sg_cuda_header_texts[] = {{{texts}}};",
    ]
    output.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
