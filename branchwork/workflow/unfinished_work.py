"""With no branch: taking a subtask's unverified changes out of the workspace, where they would fail others' checks."""

import asyncio
import shutil
from pathlib import Path

from branchwork.agents.context import Events
from branchwork.config.disk import open_regular
from branchwork.data_structure.questions import Pause
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.attribution import Attribution, joined
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.errors import JournalError
from branchwork.journal.undo import snapshots_of, touched
from branchwork.workflow.checkpoints import keeps_snapshots, some
from branchwork.workspace.workspace import Workspace
from branchwork.workspace.worktrees import SET_ASIDE
from branchwork.workspace.writing import Writing

_NOTE = "Its changes were taken out of the workspace, so the files are as they were before it."


async def set_aside(state: RunState, task: Subtask, workspace: Workspace, home: Path) -> Events:
    """A file that the user may have edited too stays as it is."""
    workspace.sandbox.end_background(task.worker)
    if not keeps_snapshots(state):
        text = f"with no snapshots, the unfinished changes of subtask {task.id} stay in the workspace"
        return [ev.Warned(task=task.id, text=text), ev.WorkSetAside(task=task.id)]
    folder = home / SET_ASIDE / state.id / f"{task.id}-{task.attempts}"
    try:
        async with workspace.writing(task.id, Writing("tool")):
            taken, staying = await asyncio.to_thread(_take_back, state, task.id, home, folder)
    except (JournalError, OSError) as error:
        raise Pause("snapshot", f"the unfinished changes of subtask {task.id} cannot be set aside: {error}") from error
    finally:
        workspace.touch()
    kept = f"; its files are kept in {folder}" if folder.exists() else ""
    said = [f"the unfinished changes of subtask {task.id} were taken out of the workspace{kept}"] if taken else []
    said += [f"subtask {task.id} left changes that may be mixed with yours in: {some(staying)}"] if staying else []
    warnings = (ev.Warned(task=task.id, text=text) for text in said)
    return [*warnings, ev.WorkSetAside(task=task.id, note=_NOTE if taken else "")]


def _take_back(state: RunState, task: str, home: Path, folder: Path) -> tuple[bool, list[str]]:
    snapshots, listed = snapshots_of(home, state), state.start.task_list
    spans = [each for each in Attribution(state).standing if each.is_work_of({task})]
    if not (spans := [each for each in spans if each.seq > state.unverified[task]]):
        return False, []
    plan = snapshots.plan_undo(snapshots.save(), joined(spans))
    staying = {*touched(snapshots, plan, spans, "unknown"), *(each.path for each in plan.conflicts)}
    plan = plan.sparing({*staying, *([listed.in_workspace] if listed and listed.in_workspace else [])})
    for path, kept in plan.present.files.items():
        source, copy = Path(state.start.workspace, path), folder / path
        if plan.target.files.get(path) != kept and not source.is_symlink():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with open_regular(source) as file, copy.open("wb") as target:
                shutil.copyfileobj(file, target)
            copy.chmod(kept.mode & 0o777)
    restored = snapshots.rewind(plan)
    return bool(plan.changes), sorted([*staying, *restored.failed])
