"""Bytes that stand for weights and images too large to commit. They are the same in every Python."""

import hashlib


def seeded_bytes(name, count):
    return hashlib.shake_128(name.encode()).digest(count)
