#!/usr/bin/env python3
"""Quantises trained models with symgraph and with ONNX Runtime, and compares each with the float model.

It needs the Python of scripts/setup-pytorch with scikit-image, and Hugging Face. The photographs are
scikit-image's, and the sentences are from Python's own documentation.
"""

import argparse
import importlib.metadata
import pydoc_data.topics
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import int8_export
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
OBJECTS = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "camera.png"]
# Textures and scientific images, which show no ImageNet class.
OTHERS = [
    "coins.png",
    "brick.png",
    "grass.png",
    "gravel.png",
    "clock_motion.png",
    "hubble_deep_field.jpg",
    "retina.jpg",
    "ihc.png",
    "moon.png",
]
PHOTOGRAPHS = OBJECTS + OTHERS
TESTS = 450


def crops(count: int, seed: int, photographs: Sequence[Path] = ()) -> dict[str, Any]:
    """Squares of half to all of the shorter side, from each photograph in turn."""
    from PIL import Image

    folder = Path(str(importlib.metadata.distribution("scikit-image").locate_file("skimage/data")))
    images = [
        Image.open(path).convert("RGB") for path in photographs or [folder / name for name in PHOTOGRAPHS]
    ]
    rng = np.random.default_rng(seed)
    rows = [int8_export.random_crop(images[i % len(images)], rng, least=0.5) for i in range(count)]
    return {"data": np.concatenate(rows)}


def sentences(first: int, end: int) -> dict[str, Any]:
    from transformers import AutoTokenizer

    texts = (" ".join(text.split()) for text in pydoc_data.topics.topics.values())
    parts = (part for text in texts for part in re.split(r"(?<=\.)\s+", text))
    plain = sorted(
        {part for part in parts if 30 < len(part) < 250 and re.fullmatch(r"[\w ,.;()\u2019-]+", part)}
    )
    np.random.default_rng(0).shuffle(plain)
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return dict(
        tokenizer(plain[first:end], padding="max_length", truncation=True, max_length=64, return_tensors="np")
    )


def agreement(got: Any, expected: Any, _: dict[str, Any]) -> str:
    same = got.argmax(1) == expected.argmax(1)
    known = same[:TESTS].reshape(-1, len(PHOTOGRAPHS))
    text = (
        f"top-1 agrees on {known[:, : len(OBJECTS)].mean():.1%} of the objects and {known.mean():.1%} of all"
    )
    return text + (
        f", and on {same[TESTS:].mean():.1%} of the other photographs" if len(same) > TESTS else ""
    )


def cosines(got: Any, expected: Any, inputs: dict[str, Any]) -> str:
    a, b = ((tokens * inputs["attention_mask"][..., None]).sum(1) for tokens in (got, expected))
    each = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    return f"cosine {each.mean():.4f} on average, {each.min():.4f} at least"


def compare(name: str, program: Path, folder: Path, modes: list[str], others: list[Path]) -> None:
    wide, theirs = folder / f"{name}.onnx", folder / f"{name}-int8.onnx"
    if not theirs.exists():
        int8_export.export(name, wide, theirs)
    is_text = name == "minilm"
    samples, tests = (sentences(0, 64), sentences(64, 264)) if is_text else (crops(60, 0), crops(TESTS, 1))
    if others and not is_text:
        tests["data"] = np.concatenate([tests["data"], crops(TESTS, 2, others)["data"]])
    np.savez(folder / "samples.npz", **samples)
    np.savez(folder / "tests.npz", **tests)

    def symgraph(*arguments: object) -> None:
        subprocess.run([program, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL, cwd=folder)

    def run(model: Path) -> Any:
        symgraph("run", model, "--input", "tests.npz", "--batch", 1, "--save", "result.npy")
        return np.load(folder / "result.npy")

    def show(label: str, model: Path) -> None:
        share = model.stat().st_size / wide.stat().st_size
        verdict = (cosines if is_text else agreement)(run(model), expected, tests)
        print(f"{name}, {label}: {share:.1%} of the size; {verdict}", flush=True)

    expected = run(wide)
    show("ONNX Runtime's quantiser", theirs)
    for mode in modes:
        symgraph("quantize", wide, *mode.replace("SAMPLES", "--input samples.npz").split(), "-o", "ours.sgm")
        show(mode, folder / "ours.sgm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet50", "minilm"])
    parser.add_argument("--program", type=Path, default=ROOT / "build/symgraph")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/int8", help="keeps the models")
    parser.add_argument(
        "--options", action="append", help="of one quantisation, where SAMPLES gives the samples"
    )
    parser.add_argument(
        "--photographs", nargs="+", type=Path, default=[], help="others to test on, which give no samples"
    )
    options = parser.parse_args()
    for name in options.models:
        compare(
            name,
            options.program.resolve(),
            options.folder.resolve(),
            options.options or ["SAMPLES"],
            options.photographs,
        )


if __name__ == "__main__":
    main()
