"""Leaving a run to a process of its own, which outlives the terminal and the program that started it.

That process is this module. Its job comes through a pipe, since arguments and files would show the keys. It answers
with lines of JSON until the run is under way, so a mistake in the settings is still reported where it was made.
"""

import asyncio
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from branchwork import errors, launch
from branchwork.config.sources import Loaded, journal_of
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.result import Result
from branchwork.data_structure.text import printable
from branchwork.journal.notices import notices_of
from branchwork.journal.records import Records
from branchwork.workflow import runner
from branchwork.workflow.options import Options

Job = Callable[[Options], Coroutine[Any, Any, Result]]

_PORTABLE = ("after", "attach", "branch", "under_review", "checks_again")
_ERRORS = (errors.UsageError, errors.JournalError, errors.ProviderError, errors.CopyError, errors.BranchworkError)
_ON_WINDOWS = 0x00000008 | 0x00000200  # DETACHED_PROCESS and CREATE_NEW_PROCESS_GROUP


async def start(plan: Plan, loaded: Loaded, options: Options, run_id: str | None = None) -> Result:
    """As `launch.start`, but it returns once the run is under way."""
    settings, run_id = loaded.settings, run_id or runner.new_run_id()
    job = partial(launch.start, plan, loaded, run_id=run_id)
    if settings.temporal:
        return await job(replace(options, detach=True))
    with Records(settings.home, settings.journal) as records:
        return await _hand_over(job, options, records, run_id)


async def resume(
    run: str | None, flags: Mapping[str, Any], options: Options, trust: bool = False, retry: runner.Retry | None = None
) -> Result:
    """As `launch.resume`, but it returns once the run is under way."""
    with Records(*journal_of(flags)) as records:
        run_id = records.find(run, Path(flags.get("workspace") or ""))
        job = partial(launch.resume, run_id, dict(flags), trust=trust, retry=retry)
        if launch.temporal_for(records, run_id, flags):
            return await job(replace(options, detach=True))
        return await _hand_over(job, options, records, run_id)


async def _hand_over(job: Job, options: Options, records: Records, run_id: str) -> Result:
    if options.model or options.tools or options.agents or options.checks or options.check_kinds or options.answer_type:
        raise errors.UsageError(
            "a detached run cannot use this program's model, tools, agents, checks or answer_type; "
            "load them with plugins=, or leave detach out"
        )
    notices = notices_of(records.home, run_id)
    notices.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with notices.open("ab") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],  # -P, or a file in the workspace could stand in for a module.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
            creationflags=_ON_WINDOWS if sys.platform == "win32" else 0,
        )
    threading.Thread(target=child.wait, daemon=True).start()
    assert child.stdin and child.stdout
    try:
        with suppress(BrokenPipeError), child.stdin:
            pickle.dump((job, {name: getattr(options, name) for name in _PORTABLE}), child.stdin)
        while line := await asyncio.to_thread(child.stdout.readline):
            kind, text = json.loads(line)
            if kind == "under way":
                return records.result(records.state(run_id))
            if kind != "notice":
                if not records.journal.runs(prefix=run_id, limit=1):
                    notices.unlink(missing_ok=True)
                raise next(each for each in _ERRORS if each.__name__ == kind)(text)
            options.notify(text)
        raise errors.BranchworkError(f"the run's process stopped before the run was under way; see {notices}")
    except asyncio.CancelledError:
        child.terminate()
        raise
    finally:
        threading.Thread(target=child.stdout.close, daemon=True).start()  # It waits for a read that is still out.


class _Parent:
    """What is said before the run is under way goes to whoever started it, and the rest to the run's notices."""

    def __init__(self, pipe: TextIO) -> None:
        self._pipe = pipe

    def say(self, kind: str, text: str = "") -> None:
        with suppress(OSError):
            if not self._pipe.closed:
                print(json.dumps([kind, text]), file=self._pipe, flush=True)
                if kind != "notice":
                    self._pipe.close()
            elif text:
                print(printable(text), file=sys.stderr, flush=True)

    async def release(self) -> None:
        self.say("under way")


async def _drive(job: Job, given: dict[str, Any], parent: _Parent) -> None:
    work = asyncio.create_task(job(Options(**given, notify=partial(parent.say, "notice"), gate=parent.release)))
    with suppress(NotImplementedError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, work.cancel)
    try:
        await work
        await parent.release()  # A run that had ended already takes no step.
    except errors.BranchworkError as error:
        parent.say(next(each for each in _ERRORS if isinstance(error, each)).__name__, str(error))
    except asyncio.CancelledError:
        return


def _main() -> None:
    pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a plugin prints must not reach the pipe.
    job, given = pickle.load(sys.stdin.buffer)
    asyncio.run(_drive(job, given, _Parent(pipe)))


if __name__ == "__main__":
    _main()
