"""The table, from the stored results and a reader's gradings of them."""

import json
from pathlib import Path
from statistics import median
from typing import Literal

from pydantic import NonNegativeInt, RootModel

from benchmarks.verify.case import Entry, Suite, read_yaml
from branchwork.errors import UsageError

_HEADINGS = (
    *("arm", "graded", "faults found in commits", "in large changes"),
    *("false findings on commits that stood", "on the others", "median calls", "median tokens"),
)


class Grading(Entry):
    fault: Literal["found", "missed"] | None = None
    false_findings: NonNegativeInt = 0


Gradings = RootModel[dict[str, dict[str, Grading]]]


def result_path(out: Path, arm: str, name: str) -> Path:
    return out / arm / f"{name}.json"


def report(suite: Suite, out: Path, gradings: Path) -> str:
    rows = [_row(suite, out, arm, graded) for arm, graded in read_yaml(gradings, Gradings).root.items() if graded]
    return "\n".join(f"| {' | '.join(row)} |" for row in [_HEADINGS, ["---"] * len(_HEADINGS), *rows])


def _row(suite: Suite, out: Path, arm: str, graded: dict[str, Grading]) -> list[str]:
    kinds: dict[str, list[Grading]] = {"faulty": [], "large": [], "stood": []}
    usages = []
    for name, grading in graded.items():
        if name not in suite.labels or not result_path(out, arm, name).exists():
            raise UsageError(f"{name} is graded for {arm}, but {out} holds no such result")
        kind = suite.labels[name].kind
        if (kind == "stood") != (grading.fault is None):
            advice = "has no known fault, so leave `fault` out" if grading.fault else "needs `fault`: found or missed"
            raise UsageError(f"the grading of {name} for {arm} {advice}")
        kinds[kind].append(grading)
        usages.append(json.loads(result_path(out, arm, name).read_bytes())["usage"])
    faulty, large, stood = kinds.values()
    return [
        arm,
        f"{len(graded)} of {len(suite.cases)}",
        *(f"{sum(each.fault == 'found' for each in group)} of {len(group)}" for group in (faulty, large)),
        *(f"{sum(each.false_findings for each in group)} in {len(group)}" for group in (stood, faulty + large)),
        f"{median(usage['calls'] for usage in usages):g}",
        f"{median(usage['prompt_tokens'] + usage['completion_tokens'] for usage in usages):,.0f}",
    ]
