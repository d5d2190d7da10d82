"""Ranks the kinds of step by the time that they lose against the roofline, over many profiles."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Step:
    kind: str
    microseconds: float
    floor: float  # the microseconds of its arithmetic or of its bytes, whichever is longer

    @property
    def lost(self) -> float:
        """Winograd's method may beat the floor, which counts every product."""
        return max(self.microseconds - self.floor, 0)


def read_profile(trace: Path, gflops: float, gbytes: float) -> list[Step]:
    events = json.loads(trace.read_text())["traceEvents"]
    return [
        Step(
            event["args"]["implementation"],
            event["dur"],
            max(event["args"]["flops"] / gflops, event["args"]["bytes"] / gbytes) / 1e3,
        )
        for event in events
    ]


def share_of_roofline(steps: list[Step]) -> float:
    return sum(step.floor for step in steps) / sum(step.microseconds for step in steps)


def print_ranking(profiles: dict[str, list[Step]], most: int = 15) -> None:
    """Each network counts equally, as it does in the geometric mean."""
    spent: dict[str, float] = defaultdict(float)
    lost: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for name, steps in profiles.items():
        total = sum(step.microseconds for step in steps)
        for step in steps:
            spent[step.kind] += step.microseconds / total / len(profiles)
            lost[step.kind][name] += step.lost / total
    print(
        "| Kind of step | Share of the time | Lost against the roofline | Most of all in |\n|---|--:|--:|---|"
    )
    for kind in sorted(lost, key=lambda kind: -sum(lost[kind].values()))[:most]:
        worst = sorted(lost[kind].items(), key=lambda item: -item[1])[:3]
        where = ", ".join(f"{name} ({share:.0%})" for name, share in worst)
        print(f"| {kind} | {spent[kind]:.1%} | {sum(lost[kind].values()) / len(profiles):.1%} | {where} |")
