"""A pass: every chosen trial that has no result yet, on one endpoint."""

import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.goals import arms, peer
from benchmarks.goals.goal import Goal
from benchmarks.goals.meter import Caps
from benchmarks.goals.report import outcome
from benchmarks.goals.results import Row, append_row, provenance, read_rows, source_digest
from benchmarks.goals.trial import Arm, Endpoint, run_trial
from branchwork.data_structure.text import printable
from branchwork.errors import ProviderError, UsageError

ARMS: dict[str, Arm] = {
    "branchwork": arms.branchwork,
    "no-splitting": arms.no_splitting,
    "direct": arms.direct,
    "smolagents": peer.smolagents,
}

_FAULTS_IN_A_ROW = 3


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def unfinished(trials: Sequence[tuple[Goal, str]], out: Path) -> list[tuple[Goal, str]]:
    finished = {(row["goal"], row["digest"], row["arm"]) for row in read_rows(out)}
    return [(goal, arm) for goal, arm in trials if (goal.id, goal.digest, arm) not in finished]


async def run_pass(trials: Sequence[tuple[Goal, str]], endpoint: Endpoint, caps: Caps, out: Path) -> None:
    conditions = {"model": endpoint.model, "sampling": endpoint.sampling, **asdict(caps)}
    if other := next((row["conditions"] for row in read_rows(out) if row["conditions"] != conditions), None):
        raise UsageError(f"{out} holds a pass with other conditions ({other}); use those, or another --out")
    origin, faults = provenance(), 0
    for number, (goal, arm) in enumerate(trials, 1):
        label, source = f"[{number}/{len(trials)}] {arm} on {goal.id}", source_digest()
        try:
            measured = await run_trial(goal, ARMS[arm], endpoint, caps, out / "runs" / goal.id / arm)
        except ProviderError as error:
            say(f"{label}: no result, since {error}")
            if (faults := faults + 1) >= _FAULTS_IN_A_ROW:
                return say(f"Stopped after {faults} such faults in a row.")
            continue
        row: Row = {"goal": goal.id, "arm": arm, **measured, "digest": goal.digest, "conditions": conditions, **origin}
        row |= {"source": source, "load": os.getloadavg()[0], "time": datetime.now(UTC).isoformat(timespec="seconds")}
        if arm == "smolagents":
            row["versions"] = row["versions"] | dict(pin.split("==") for pin in peer.PINNED)
        append_row(out, row)
        faults = 0
        say(f"{label}: {outcome(row)}; {row['calls']} calls, {row['model_seconds']:.0f} s of model time")
    return None
