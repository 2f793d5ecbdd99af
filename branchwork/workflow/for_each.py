"""The two steps of a subtask with `for_each`: finding its items, and collecting their results. Neither asks a model."""

import asyncio
import json
import re
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from branchwork.agents.briefing.sections import relied_on
from branchwork.agents.context import Events
from branchwork.checks.values import BadValue, as_json
from branchwork.data_structure.items import child_for
from branchwork.data_structure.limits import MOST_SUBTASKS
from branchwork.data_structure.plan import A_LIST
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip, one_line
from branchwork.data_structure.tree import Tree
from branchwork.data_structure.validation import explain
from branchwork.data_structure.verdicts import Verdict
from branchwork.errors import ToolError
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.files.search import chooser

_MOST_FILES = 200_000
_MOST_COLLECTED = 20_000_000
_NAMED = 5


async def spread(tree: Tree, task: Subtask, folder: Folder) -> Events:
    try:
        items = await _items(tree, task, folder)
        if len(tree.tasks) - 1 + len(items) > MOST_SUBTASKS:
            raise BadValue(f"It has {len(items):,} items, and a run holds {MOST_SUBTASKS:,} subtasks. Use batches.")
        for item in items:
            _try(task, item)
    except (BadValue, ToolError) as error:
        return [ev.TaskFailed(task=task.id, evidence=f"for_each cannot be used. {error}")]
    return [ev.Mapped(task=task.id, items=tuple(items))]


async def _items(tree: Tree, task: Subtask, folder: Folder) -> list[Any]:
    if not isinstance(source := task.for_each, str):
        return list(source or ())
    for earlier in reversed(relied_on(tree, task)):
        if earlier.is_called(source):
            return list(json.loads(as_json(earlier.result, A_LIST)))
    return await asyncio.to_thread(_files, folder, source)


def _files(folder: Folder, glob: str) -> list[str]:
    if len(files := folder.files(_MOST_FILES + 1)) > _MOST_FILES:
        raise BadValue(f"The workspace has over {_MOST_FILES:,} files, too many for a glob. Give a list.")
    # Data is often kept out of git, so a glob that names its folder finds it there.
    if named := re.split(r"[*?[{]", glob)[0].rpartition("/")[0].strip("/"):
        with suppress(ToolError):
            files += folder.files_in(folder.relative(folder.resolve(named)), ["file", "ignored"], _MOST_FILES)
    if not (found := sorted(filter(chooser(glob, ""), set(files)))):
        raise BadValue(f"{one_line(glob, 200)!r} matches no file, and names no finished subtask that this one needs.")
    return found


def _try(task: Subtask, item: Any) -> None:
    try:
        child_for(task, item)
    except ValueError as error:
        why = explain(error) if isinstance(error, ValidationError) else error
        raise BadValue(f"The item {one_line(json.dumps(item), 100)} does not fit: {why}") from error


def collect(tree: Tree, task: Subtask) -> Events:
    """Its result lists each item, in order, with that child's result or its failure."""
    children = [child for child in tree.children(task) if child.item is not None]
    done = [child for child in children if child.status == "done"]
    result = json.dumps([_entry(tree, child) for child in children], ensure_ascii=False)
    if len(result) > _MOST_COLLECTED:
        advice = "have each write a file, and give its name"
        return [ev.TaskFailed(task=task.id, evidence=f"The results are over {_MOST_COLLECTED:,} characters: {advice}")]
    events: list[ev.Event] = [ev.Submitted(task=task.id, result=result)]
    if not task.written:
        by_code = all(verdict.outcome == "checked" for child in done for _, verdict in child.outcomes)
        count = f"{len(done)} of {len(children)} items are done."
        verdict = Verdict(outcome="checked" if by_code else "judged", evidence=count)
        events.append(ev.Checked(task=task.id, verdicts={0: verdict}))
    if failed := [child.id for child in children if child.excused]:
        some = ", ".join(failed[:_NAMED]) + ", …" * (len(failed) > _NAMED)
        text = f"{len(failed)} of the {len(children)} items of subtask {task.id} failed, as may_fail allows: {some}"
        events.append(ev.Warned(task=task.id, text=text))
    return events


def _entry(tree: Tree, child: Subtask) -> dict[str, Any]:
    if child.status == "done":
        return {"item": tree.item(child), "result": child.value}
    return {"item": tree.item(child), "error": clip(child.failure, 1_000) or "It was deleted."}
