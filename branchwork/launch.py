"""Where a run is driven: in this process, or on Temporal's workers. Every front end starts and resumes runs here."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from branchwork.config.sources import Loaded, journal_of
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.result import Result
from branchwork.journal.records import Records
from branchwork.workflow import branching, runner
from branchwork.workflow.options import Options


class Launcher(Protocol):
    """This module, or `detaching`."""

    async def start(self, plan: Plan, loaded: Loaded, options: Options, run_id: str | None = None) -> Result: ...

    async def resume(
        self,
        run: str | None,
        flags: Mapping[str, Any],
        options: Options,
        trust: bool = False,
        retry: runner.Retry | None = None,
    ) -> Result: ...


async def start(plan: Plan, loaded: Loaded, options: Options, run_id: str | None = None) -> Result:
    run_id = run_id or runner.new_run_id()
    async with branching.new_branch(loaded, options, run_id) as (loaded, options):
        if not loaded.settings.temporal:
            return await runner.start(plan, loaded, options, run_id)
        from branchwork.cluster import client

        return await client.start(plan, loaded, options, run_id)


async def resume(
    run: str | None, flags: Mapping[str, Any], options: Options, trust: bool = False, retry: runner.Retry | None = None
) -> Result:
    with Records(*journal_of(flags)) as records:
        run = records.find(run, Path(flags.get("workspace") or ""))
        address = temporal_for(records, run, flags)
    if not address:
        return await runner.resume(run, flags, options, trust, retry)
    from branchwork.cluster import client

    return await client.resume(run, flags, options, trust, retry)


def temporal_for(records: Records, run: str, flags: Mapping[str, Any]) -> str | None:
    """A run goes on where it was last driven, unless the flags say otherwise."""
    given: str | None = flags.get("temporal")
    return records.journal.settings(run).get("temporal") if given is None else given
