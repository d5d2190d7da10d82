"""Compares Kokoro-82M with ONNX Runtime, beside ONNX Runtime's differences from itself.

    .deps/onnx/bin/python tests/dialects/onnx/kokoro.py --build build [--voices FOLDER] [FILE]

The model amplifies rounding, so two checks stand in for one bound on the waveform. The whole model must be
about as close to ONNX Runtime as that is to its own variants. Then the graph is cut in four places, each part
is fed ONNX Runtime's values from the cuts before it, and each must match.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from built_package import import_symgraph
from huggingface_hub import hf_hub_download
from published import TOLERANCE, error_of

HUB = "onnx-community/Kokoro-82M-v1.0-ONNX"
CUTS = {
    "pitch": "/encoder/F0_proj/Conv_output_0",
    "angles": "/decoder/decoder/generator/m_source/l_sin_gen/Resize_1_output_0",
    "excitation": "/decoder/decoder/generator/m_source/l_tanh/Tanh_output_0",
    "spectrum": "/decoder/decoder/generator/STFT_output_0",
}
SENTENCES = [
    ("af_heart", "həlˈoʊ wˈɜːld, ðɪs ɪz ɐ tˈɛst."),  # noqa: RUF001
    ("bm_george", "ðə kwˈɪk bɹˈaʊn fˈɒks."),  # noqa: RUF001
    ("af_heart", "ʃiː sˈɛlz sˈiːʃɛlz baɪ ðə sˈiːʃɔːɹ, ænd ðeɪ ɑːɹ nˈɑːt tʃˈiːp."),  # noqa: RUF001
]
RATE, FRAME, HOP, BANDS = 24000, 1024, 256, 80
# The variants are themselves random draws. The other sign in a real bin costs over twenty times their error.
MOST_TIMES_THE_VARIANTS = 2


def spoken(voices):
    ids = json.loads(Path(hf_hub_download(HUB, "tokenizer.json")).read_text("utf-8"))["model"]["vocab"]
    for voice, phonemes in SENTENCES:
        file = voices / f"{voice}.bin" if voices else hf_hub_download(HUB, f"voices/{voice}.bin")
        yield {
            "input_ids": np.array([[0, *(ids[each] for each in phonemes), 0]]),
            "style": np.fromfile(file, np.float32).reshape(-1, 1, 256)[len(phonemes)],
            "speed": np.float32([1]),
        }


def opened(path, fed):
    """The model, with each cut as a further output. What reads a cut reads a new input instead, if `fed`."""
    model = onnx.load(path)
    for part, name in CUTS.items():
        model.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
        if fed:
            model.graph.input.append(onnx.helper.make_tensor_value_info(part, onnx.TensorProto.FLOAT, None))
            for node in model.graph.node:
                node.input[:] = [part if each == name else each for each in node.input]
    return model.SerializeToString()


def run_onnxruntime(model, feeds, level=onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = level
    session = onnxruntime.InferenceSession(model, options)
    return [session.run(None, feed) for feed in feeds]


def run_symgraph(symgraph, model, feeds):
    session = symgraph.InferenceSession(model, threads=1)
    return [session.run(None, feed) for feed in feeds]


def log_mel(waveform):
    """In decibels, down to 60 below the loudest band."""
    frames = np.lib.stride_tricks.sliding_window_view(waveform.ravel().astype(np.float64), FRAME)[::HOP]
    edges = 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), BANDS + 2)) * FRAME / RATE
    bins, low, peak, high = np.arange(FRAME // 2 + 1)[:, None], edges[:-2], edges[1:-1], edges[2:]
    bank = np.maximum(0, np.minimum((bins - low) / (peak - low), (high - bins) / (high - peak)))
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME))) ** 2 @ bank
    return 10 * np.log10(np.maximum(power, power.max() * 1e-6))


def show(title, values):
    print(f"{title}:", ", ".join(f"{value:.2g}" for value in values), flush=True)


def report(title, actual, expected):
    """Returns the errors by feed and output, and the mean distance of the log-mel spectrograms."""
    pairs = list(zip(actual, expected, strict=True))
    errors = np.array([list(map(error_of, *pair)) for pair in pairs])
    for name, column in zip(["waveform", *CUTS], errors.T, strict=True):
        show(f"{title}, {name}", column)
    differences = [log_mel(ours[0]) - log_mel(theirs[0]) for ours, theirs in pairs]
    distances = [np.abs(each).mean() for each in differences]
    show(f"{title}, log-mel distance in dB", distances)
    show(f"{title}, log-mel bias in dB", [each.mean() for each in differences])
    return errors, np.mean(distances)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--build", default="build")
    parser.add_argument("--voices", type=Path, help="holds the model's voice files; the default is the hub")
    parser.add_argument("file", nargs="?", type=Path)
    arguments = parser.parse_args()
    symgraph = import_symgraph(arguments.build)
    path = arguments.file or Path(hf_hub_download(HUB, "onnx/model.onnx"))
    feeds = list(spoken(arguments.voices))
    whole = opened(path, fed=False)
    expected = run_onnxruntime(whole, feeds)
    nudged = [feed | {"style": np.nextafter(feed["style"], np.float32(np.inf))} for feed in feeds]
    variants = {
        "unoptimised": run_onnxruntime(whole, feeds, onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL),
        "the voice changed in its last bit": run_onnxruntime(whole, nudged),
    }
    theirs = max(report(f"ONNX Runtime, {name}", runs, expected)[1] for name, runs in variants.items())
    _, ours = report("symgraph, whole", run_symgraph(symgraph, whole, feeds), expected)
    fed = [
        feed | dict(zip(CUTS, cuts, strict=True)) for feed, (_, *cuts) in zip(feeds, expected, strict=True)
    ]
    in_parts, _ = report("symgraph, in parts", run_symgraph(symgraph, opened(path, fed=True), fed), expected)
    return not (in_parts.max() <= TOLERANCE and ours <= MOST_TIMES_THE_VARIANTS * theirs)


if __name__ == "__main__":
    sys.exit(main())
