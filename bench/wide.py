#!/usr/bin/env python3
"""Times symgraph on some sixty networks of all four dialects, beside ONNX Runtime and OpenVINO.

symgraph reads each network as its framework exports it, and the peers read the ONNX form. All is at batch 1,
in float32, on all the cores. Any folder WORK/GROUP/NAME with model.onnx and inputs-0.npz is timed too.
Prints Markdown.
"""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cpu
import roofline
from cpu_report import OURS, PEERS, Row, box, figure, label, processor

FORMS = {"model.pt2": "PyTorch", "model-symbol.json": "MXNet", "saved_model": "TensorFlow"}
COLOURS = {"MXNet": "#9a9a9a", "PyTorch": "#e08a1e", "TensorFlow": "#3f9c6d", "ONNX": "#0b6bcb"}
RIVALS = ("onnxruntime", "openvino")


@dataclass
class Network:
    name: str
    dialect: str
    model: Path
    twin: Path  # in ONNX


def export(work: Path, corpus: Path | None) -> None:
    """Each framework has a Python of its own. What has been exported is kept."""
    jobs: dict[str, list[Path]] = {"pytorch": [], "tensorflow": []}
    if corpus:
        jobs["mxnet"] = [corpus]
    for framework, arguments in jobs.items():
        cpu.set_up(cpu.ROOT / f"scripts/setup-{framework}")
        python = cpu.ROOT / f".deps/{framework}/bin/python"
        cpu.set_up(python, cpu.BENCH / f"wide_networks/export_{framework}.py", work / framework, *arguments)


def find_networks(work: Path) -> Iterator[Network]:
    for folder in sorted(inputs.parent for inputs in work.glob("*/*/inputs-0.npz")):
        form = next((form for form in FORMS if (folder / form).exists()), "model.onnx")
        yield Network(folder.name, FORMS.get(form, "ONNX"), folder / form, folder / "model.onnx")


def measure(options: argparse.Namespace, network: Network) -> Row:
    ours = {"runtime": "symgraph", "library": str(options.build / "libsymgraph.so"), "no_passes": []}
    runtimes = {OURS: ours | {"model": str(network.model)}} | {PEERS[p]: {"runtime": p} for p in RIVALS}
    row = Row(network.name, 1, len(os.sched_getaffinity(0)))
    cpu.measure(options, runtimes, row, network.twin)
    print(f"{network.name}: {row.lead:.2f}x", file=sys.stderr)
    return row


def profile(options: argparse.Namespace, network: Network) -> list[roofline.Step]:
    import numpy

    trace = options.work / "profile.json"
    command = [options.build / "symgraph", "bench", network.model, "--runs", "5", "--profile", trace]
    for i, array in enumerate(numpy.load(network.twin.parent / "inputs-0.npz").values()):
        numpy.save(options.work / f"input-{i}.npy", array)
        command += ["--input", options.work / f"input-{i}.npy"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return roofline.read_profile(trace, options.gflops, options.gbytes)


def print_networks(results: list[tuple[Network, Row]]) -> None:
    print("| Network | Dialect | symgraph, ms | ONNX Runtime | OpenVINO | Lead | Peak MB | ONNX Runtime's |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for network, row in results:
        times = " | ".join(figure(statistics.median(samples)) for samples in row.times.values())
        memory = " | ".join(f"{row.peak_mb[name]:.0f}" for name in (OURS, PEERS["onnxruntime"]))
        print(f"| {network.name} | {network.dialect} | {times} | {row.lead:.2f}x | {memory} |")


def print_means(results: list[tuple[Network, Row]]) -> None:
    print("\n| Dialect | Networks | Geometric mean | Lowest | Highest |\n|---|--:|--:|--:|--:|")
    for dialect in (*COLOURS, "all"):
        leads = [row.lead for network, row in results if dialect in (network.dialect, "all")]
        if leads:
            mean = statistics.geometric_mean(leads)
            print(f"| {dialect} | {len(leads)} | {mean:.2f}x | {min(leads):.2f}x | {max(leads):.2f}x |")
    error, versions = max(row.error for _, row in results), results[0][1].versions
    print(f"\nThe largest relative L2 error against a peer is {error:.1e}.")
    print(f"{processor()}; {'; '.join(f'{name} {version}' for name, version in versions.items())}.\n")


def chart(results: list[tuple[Network, Row]]) -> str:
    """A bar for each network, in two columns."""
    rows, column, left, top, band, unit, longest = -(-len(results) // 2), 440, 175, 62, 14, 70, 3.0
    width, height = 2 * column, top + band * rows + 22
    title = "Speed in float32, as a multiple of the faster of ONNX Runtime and OpenVINO"
    parts = [box(0, 0, width, height, "#fff"), label(12, 22, title, 'font-size="15" font-weight="bold"')]
    for i, (dialect, colour) in enumerate(COLOURS.items()):
        parts += [box(12 + 110 * i, 35, 11, 11, colour), label(28 + 110 * i, 45, dialect)]
    for i, (network, row) in enumerate(results):
        x, y, length = left + column * (i // rows), top + band * (i % rows), unit * min(row.lead, longest)
        parts += [label(x - 6, y + 9, network.name, 'text-anchor="end"')]
        parts += [box(x, y, length, band - 3, COLOURS[network.dialect])]
        parts += [label(x + max(length, unit) + 5, y + 9, f"{row.lead:.2f}x")]
    for x in (left + unit, left + unit + column):
        parts += [box(x, top - 4, 1, band * rows + 6, "#333"), label(x - 6, height - 7, "1x")]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
    head += f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11">'
    return "\n".join([head, *parts, "</svg>\n"])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="the folder of published MXNet graphs")
    parser.add_argument("--only", nargs="+", help="names of networks")
    parser.add_argument("--no-export", action="store_true", help="time what the work folder has")
    parser.add_argument("--seconds", type=float, default=0, help="of rounds for each network")
    parser.add_argument("--rounds", type=int, default=3, help="the fewest for each network (default: 3)")
    parser.add_argument("--largest-error", type=float, default=cpu.LARGEST_ERROR, help="relative, in L2")
    parser.add_argument("--gflops", type=float, help="the cores' peak: ranks the steps by their roofline")
    parser.add_argument("--gbytes", type=float, default=100, help="a second, from the cache (default: 100)")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    parser.add_argument("--build", type=Path, default=cpu.ROOT / "build", help="a finished build")
    parser.add_argument("--work", type=Path, default=cpu.ROOT / ".deps/wide", help="keeps the networks")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    cpu.enter_environment(RIVALS)
    if not options.no_export:
        export(options.work.resolve(), options.corpus and options.corpus.resolve())
    networks = [n for n in find_networks(options.work) if n.name in (options.only or [n.name])]
    results = sorted(((n, measure(options, n)) for n in networks), key=lambda result: -result[1].lead)
    print_networks(results)
    print_means(results)
    if options.chart:
        options.chart.write_text(chart(results))
    if options.gflops:
        roofline.print_ranking({network.name: profile(options, network) for network in networks})


if __name__ == "__main__":
    main()
