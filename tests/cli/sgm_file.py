"""Reads and writes the .sgm container from docs/sgm-format.md alone, so that tests can forge a file."""

import ctypes
import struct
from dataclasses import dataclass

MAGIC = b"\x89SGM\r\n\x1a\n"
HEADER, ENTRY = struct.Struct("<8sIIQQQ16x"), struct.Struct("<16sIIQQQ")
XXHASH = ctypes.CDLL("libxxhash.so.0")
XXHASH.XXH3_64bits.restype = ctypes.c_uint64


@dataclass
class Section:
    type: str
    label: bytes = b""
    data: bytes = b""
    required: bool = True


def checksum(data):
    return XXHASH.XXH3_64bits(data, ctypes.c_size_t(len(data)))


def padded(data, alignment):
    return data + bytes(-len(data) % alignment)


def typed_label(name, dtype, dims):
    return struct.pack(f"<{1 + len(dims)}q", len(dims), *dims) + f"{dtype}\0{name}\0".encode()


def read(image):
    sections, at = [], 64
    for _ in range(HEADER.unpack_from(image)[2]):
        kind, flags, label_bytes, offset, size, _ = ENTRY.unpack_from(image, at)
        label = image[at + ENTRY.size : at + ENTRY.size + label_bytes]
        sections.append(
            Section(kind.rstrip(b"\0").decode(), label, image[offset : offset + size], bool(flags & 1))
        )
        at += ENTRY.size + len(padded(label, 8))
    return sections


def write(sections, version=1, edit_table=bytes, count=None):
    table_bytes = sum(ENTRY.size + len(padded(s.label, 8)) for s in sections)
    table, body, start = b"", b"", 64 + table_bytes + -table_bytes % 64
    for s in sections:
        table += ENTRY.pack(
            s.type.encode(), s.required, len(s.label), start + len(body), len(s.data), checksum(s.data)
        )
        table += padded(s.label, 8)
        body += padded(s.data, 64)
    table = edit_table(table)
    count = len(sections) if count is None else count
    header = HEADER.pack(MAGIC, version, count, start + len(body), len(table), checksum(table))
    return header + struct.pack("<Q", checksum(header)) + padded(table, 64) + body
