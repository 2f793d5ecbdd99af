"""Planning without running: `plan` and `refine` take a run's own steps, on a journal that is thrown away."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from typing import Any

from branchwork.config.sources import Loaded
from branchwork.data_structure.edits import Split
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import fold
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import encodable
from branchwork.data_structure.tree import Tree
from branchwork.errors import ProviderError, ToolError, UsageError
from branchwork.journal.log import Log
from branchwork.journal.sqlite import SqliteJournal
from branchwork.tools.base import ToolResult
from branchwork.tools.run_tools import ASK_HUMAN
from branchwork.workflow.options import Options
from branchwork.workflow.run import Run
from branchwork.workflow.runner import first_event
from branchwork.workflow.schedule import next_steps
from branchwork.workflow.services import open_local_services, open_services


async def draft(plan: Plan, loaded: Loaded, options: Options) -> Tree:
    """PlanGenerate's plan for a goal."""
    async with _scratch_run(plan, loaded, options) as run:
        while not run.state.tree.root.children:
            await _step(run)
        for each in run.state.assumptions.values():
            options.notify(f"The planner assumes: {each.text}")
        return run.state.tree


async def redraft(plan: Plan, feedback: str, loaded: Loaded, options: Options) -> tuple[Tree, Tree]:
    """The plan's tree before and after PlanRefine has heard the feedback."""
    if not feedback.strip():
        raise UsageError("the feedback is empty: say what should change")
    if not plan.subtasks:
        raise UsageError("the plan has no subtasks to refine: write some, or use `branchwork plan`")
    async with _scratch_run(plan, loaded, options) as run:
        state = run.state
        before = state.tree.copy()
        run.log.record(ev.Steered(text=encodable(feedback)))
        while state.refinement or not state.steering_heard:
            await _step(run)
        return before, state.tree


def plan_of(tree: Tree) -> Plan:
    """A tree as a plan file would hold it, without what was deleted."""
    return Plan(
        goal=tree.root.goal,
        milestones=tree.root.written,
        each_subtask=tree.each_subtask,
        subtasks=tuple(tree.spec(task) for task in tree.children(tree.root) if not task.deleted),
    )


@asynccontextmanager
async def _scratch_run(plan: Plan, loaded: Loaded, options: Options) -> AsyncIterator[Run]:
    loaded = replace(loaded, settings=loaded.settings.model_copy(update={"snapshots": False, "review": False}))
    for warning in loaded.warnings:
        options.notify(warning)
    with closing(SqliteJournal(None)) as journal:
        async with open_local_services(loaded.settings, options) as kit:
            started = await first_event(plan, loaded, kit, options)
            kit.tools.pop(ASK_HUMAN.name, None)  # A draft cannot wait for an answer.
            if kit.workspace.sandbox.kind == "unavailable" or loaded.settings.approve:  # Nobody is there to approve.
                kit.tools.update(
                    {
                        name: replace(tool, run=_no_sandbox, side_effects=False, runs_commands=False)
                        for name, tool in kit.tools.items()
                        if tool.runs_commands
                    }
                )
            async with open_services(kit, options) as services:
                lease = journal.lease("draft")
                # The file's author asks for the change and will see it, so only the goal's own milestones stay fixed.
                planned = ev.PlanEdited(edits=(Split(target=ROOT, subtasks=started.subtasks),), author="model")
                events = [
                    started.model_copy(update={"subtasks": (), "task_list": None}),
                    *([planned] if plan.subtasks else []),
                ]
                state = fold("draft", journal.append(lease, events))
                with closing(Run(Log(state, journal, lease, *loaded.settings.secrets), services, options)) as run:
                    yield run


async def _no_sandbox(_: dict[str, Any]) -> ToolResult:
    raise ToolError("No command can run while a plan is only drafted here. Read the files instead.")


async def _step(run: Run) -> None:
    if pause := await run.perform(next_steps(run.state)[0]):
        raise ProviderError(str(pause))
