"""One arm on one goal: a fresh workspace, the meter, and then the grader."""

import asyncio
import math
import shutil
import tempfile
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.goals.confinement import grade
from benchmarks.goals.goal import Goal, Task, write_files
from benchmarks.goals.meter import Caps, Meter
from branchwork.errors import ProviderError
from branchwork.models.local.serve import LocalServer


@dataclass(frozen=True)
class Endpoint:
    """`embedded` is set where the pass serves the model itself. `extra_body` is the user's, for every request."""

    url: str
    key: str = field(repr=False)
    model: str
    seed: int = 1
    extra_body: dict[str, Any] = field(default_factory=dict)
    embedded: LocalServer | None = None
    request_timeout: float = math.inf

    @property
    def sampling(self) -> dict[str, Any]:
        return (self.embedded.extra_body if self.embedded else {}) | self.extra_body | {"seed": self.seed}


@dataclass(frozen=True)
class Claim:
    """How an arm says that it ended."""

    done: bool
    answer: str = ""
    ending: str = ""


Arm = Callable[[Task, Path, Endpoint, Path], Awaitable[Claim]]
"""Takes the task, the workspace, the metered endpoint, and a folder for its own records."""


async def run_trial(goal: Goal, arm: Arm, endpoint: Endpoint, caps: Caps, records: Path) -> dict[str, Any]:
    """The measured part of a result. Raises ProviderError where the fault is not the arm's, so there is no result."""
    shutil.rmtree(records, ignore_errors=True)
    records.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="", ignore_cleanup_errors=True) as folder:
        workspace = Path(folder).resolve() / "work"
        workspace.mkdir()
        write_files(workspace, goal.files)
        with Meter(endpoint.url, endpoint.key, caps, records / "requests.jsonl", endpoint.request_timeout) as meter:
            began = time.monotonic()
            work = arm(goal.task, workspace, replace(endpoint, url=meter.url, key=meter.key), records)
            claim = await _claim(work, caps.wall_seconds, records)
            seconds, reading = time.monotonic() - began, replace(meter.reading)
            if reading.cap == "time cap" or claim.ending == "wall cap":
                await asyncio.to_thread(meter.settle, endpoint.model)
        if reading.fault:
            raise ProviderError(f"the endpoint failed ({reading.fault})")
        if not reading.calls and not reading.cap:
            raise ProviderError(f"the arm never reached the model; see {records}")
        with suppress(shutil.Error):  # A named pipe, say, cannot be copied.
            shutil.copytree(workspace, records / "workspace", symlinks=True)
        solved, said = await grade(goal, workspace, claim.answer)
    (records / "grade.txt").write_text(f"Answer: {claim.answer}\n\nGrader: {said}\n", "utf-8", "replace")
    return {
        "solved": solved,
        "said_done": claim.done and not reading.cap,
        "ending": reading.cap or claim.ending,
        "calls": reading.calls,
        "prompt_tokens": reading.prompt_tokens,
        "completion_tokens": reading.completion_tokens,
        "largest_prompt": reading.largest_prompt,
        "estimated": reading.estimated,
        "model_seconds": round(reading.model_seconds, 2),
        "seconds": round(seconds, 2),
    }


async def _claim(work: Awaitable[Claim], seconds: float, records: Path) -> Claim:
    """An arm that crashes has lost that goal, and the pass goes on."""
    try:
        async with asyncio.timeout(seconds) as limit:
            return await work
    except Exception:
        if limit.expired():
            return Claim(False, ending="wall cap")
        (records / "crash.txt").write_text(traceback.format_exc(), "utf-8", "replace")
        return Claim(False, ending="crashed")
