"""Exports published ResNet-18 weights from Gluon, and classifies photographs with symgraph and MXNet.

Exits with 1 unless symgraph names what each photograph shows and its probabilities are MXNet's."""

import argparse
import importlib.metadata
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import huggingface_hub
import mxnet as mx
import numpy as np
import safetensors.numpy
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
WEIGHTS = "timm/resnet18.a1_in1k"
# Photographs that scikit-image ships, and a word of the right class's name.
PHOTOGRAPHS = {"chelsea.png": "cat", "coffee.png": "espresso"}
SHORTER_SIDE, SIZE = 235, 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def packaged_file(package: str, path: str) -> Path:
    """Without importing the package: timm would need PyTorch."""
    return Path(str(importlib.metadata.distribution(package).locate_file(path)))


def class_names() -> list[str]:
    lemmas = packaged_file("timm", "timm/data/_info/imagenet_synset_to_lemma.txt").read_text()
    by_synset = dict(line.split("\t") for line in lemmas.splitlines())
    synsets = packaged_file("timm", "timm/data/_info/imagenet_synsets.txt").read_text()
    return [by_synset[synset] for synset in synsets.split()]


def gluon_name(torch_name: str) -> str:
    """From "layer2.0.bn1.weight" to "features.5.0.body.1.gamma"."""
    layer, kind = torch_name.rsplit(".", 1)
    if "bn" in layer or layer.endswith("downsample.1"):
        kind = {"weight": "gamma", "bias": "beta"}.get(kind, kind)
    block = re.fullmatch(r"layer(\d)\.(\d)\.(.*)", layer)
    if not block:
        return {"conv1": "features.0", "bn1": "features.1", "fc": "output"}[layer] + "." + kind
    part = {"conv1": "body.0", "bn1": "body.1", "conv2": "body.3", "bn2": "body.4"}.get(block[3], block[3])
    return f"features.{int(block[1]) + 3}.{block[2]}.{part}.{kind}"


def export(prefix: Path) -> Any:
    """Returns the network, which gives probabilities."""
    published = safetensors.numpy.load_file(huggingface_hub.hf_hub_download(WEIGHTS, "model.safetensors"))
    renamed = {gluon_name(k): mx.nd.array(v) for k, v in published.items() if "num_batches_tracked" not in k}
    resnet = mx.gluon.model_zoo.vision.resnet18_v1()
    weights_file = prefix.with_name("gluon.weights")
    mx.nd.save(str(weights_file), renamed)
    resnet.load_parameters(str(weights_file))
    weights_file.unlink()
    network = mx.gluon.nn.HybridSequential()
    network.add(resnet, mx.gluon.nn.HybridLambda("softmax"))
    network.hybridize()
    network(mx.nd.zeros((1, 3, SIZE, SIZE)))
    network.export(str(prefix))
    return network


def preprocess(path: Path) -> Any:
    """With Pillow, in floating point, so that nothing is rounded on the way."""
    image = Image.open(path).convert("RGB")
    width, height = (side * SHORTER_SIDE // min(image.size) for side in image.size)
    planes = [
        plane.convert("F").resize((width, height), Image.Resampling.BILINEAR) for plane in image.split()
    ]
    top, left = (height - SIZE) // 2, (width - SIZE) // 2
    pixels = np.stack(planes)[:, top : top + SIZE, left : left + SIZE]
    return (pixels / 255 - np.reshape(MEAN, (3, 1, 1))) / np.reshape(STD, (3, 1, 1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/symgraph")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/resnet18", help="gets the export")
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)

    names = class_names()
    (folder / "synset.txt").write_text("\n".join(names) + "\n")
    paths = [packaged_file("scikit-image", "skimage/data/" + name) for name in PHOTOGRAPHS]
    network = export(folder / "resnet18")
    expected = network(mx.nd.array(np.stack([preprocess(path) for path in paths]))).asnumpy()
    np.save(folder / "mxnet.npy", expected)

    command = [options.program, "run", folder / "resnet18", "--input", *paths]
    command += ["--resize", f"short:{SHORTER_SIDE}", "--antialias", "--crop", str(SIZE), "--scale", "1/255"]
    command += ["--mean", ",".join(map(str, MEAN)), "--std", ",".join(map(str, STD))]
    command += ["--top", "1", "--labels", folder / "synset.txt", "--expect", folder / "mxnet.npy", "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        return 1

    all_right = True
    (output,) = json.loads(done.stdout)["outputs"]
    for (name, word), (best,), row in zip(PHOTOGRAPHS.items(), output["top"], expected, strict=True):
        print(f"{name}: symgraph says {best['label']} ({best['value']:.4f})", end="; ")
        print(f"MXNet says {names[row.argmax()]} ({row.max():.4f})")
        all_right &= best["index"] == row.argmax() and word in best["label"].replace(",", "").split()
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
