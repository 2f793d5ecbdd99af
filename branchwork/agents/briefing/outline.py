"""Parts of a tree as text of bounded size, for prompts."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip, one_line
from branchwork.data_structure.tree import Tree

_SHORTEST_RESULT = 300
_NEWEST = 8
_ROLLED_UP = 8_000


def around(tree: Tree, task: Subtask, mark: bool = True) -> str:
    """The way from the root to a subtask, with its nearest neighbours at each level."""

    def line(each: Subtask) -> str:
        return f"{each.id} {one_line(each.name, 60)} [{'this one' if mark and each.id == task.id else _status(each)}]"

    return "\n".join(_lines(tree, tree.root, _path(tree, task), line, before=2, after=3, descend=False))


def for_editing(tree: Tree, task: Subtask, budget: int, later: int = 15) -> str:
    """A wider view, with all that can still change. An edit replaces whole fields, so they are cut only if need be."""

    def line(each: Subtask, limit: int) -> str:
        parts = [f"{each.id} {one_line(each.name, 60)} [{_status(each)}]"]
        if each.finished:
            return parts[0]
        parts[0] += f" {clip(each.goal, limit)}"
        if each.needs is not None:
            parts.append(f"needs: {', '.join(each.needs) or 'nothing'}")
        if each.for_each is not None:
            parts.append(f"for_each: {one_line(json.dumps(each.for_each, ensure_ascii=False), 200)}")
        if each.ability:
            parts.append(f"ability: {each.ability}")
        for milestone in each.written:
            fields: dict[str, object] = {
                key: value is True or clip(str(value), limit) for key, value in milestone if value
            }
            if fields.pop("with_", None):
                fields["with"] = milestone.with_
            owner = " (the user's)" if milestone in each.pinned else ""
            parts.append(f"milestone{owner}: {json.dumps(fields, ensure_ascii=False)}")
        return f"\n{'  ' * (each.depth + 1)}".join(parts)

    for limit in (budget, 1_000, 200):
        lines = _lines(
            tree, tree.root, _path(tree, task), partial(line, limit=limit), before=5, after=later, descend=True
        )
        if len(text := "\n".join(lines)) <= budget:
            break
    return clip(text, budget)


def results(tasks: Sequence[Subtask], budget: int, recall: bool = False, whole: int = 0) -> str:
    """Their results, oldest first. Of too many, the newest are shown. `recall` says that the reader has that tool.

    With `whole`, nothing is cut if all fit, and otherwise the newest few may take that much more.
    """
    newest = tasks[-budget // 10 :]  # More than can be shown.
    share = max(_SHORTEST_RESULT, budget // max(1, sum(len(task.result) > _SHORTEST_RESULT for task in newest)))
    if whole and len(newest) == len(tasks) and sum(len(_result(task, task.result)) for task in tasks) <= budget:
        share = budget
    lines: list[str] = []
    for task in reversed(tasks):
        hint = f"; recall id {task.id} reads them" if recall else ""
        line = _result(task, clip(task.result, share, hint))
        budget -= len(line)
        if len(lines) < _NEWEST and len(task.result) < whole:
            line, whole = _result(task, task.result), whole - len(task.result)
        elif lines and budget < -200:
            left, hint = tasks[: len(tasks) - len(lines)], "; recall reads one by its id" if recall else ""
            lines.append(f"(Results {left[0].id} to {left[-1].id} are not shown{hint}.)")
            break
        lines.append(line)
    return "\n".join(reversed(lines))


def not_whole(tasks: Iterable[Subtask], shown: str) -> Iterator[Subtask]:
    """Those whose result is cut or missing in a text that `results` gave."""
    return (task for task in tasks if _result(task, task.result) not in shown)


def all_results(tree: Tree, task: Subtask) -> str:
    return "\n".join(_result(each, each.result) for each in submissions(tree, task))


def submissions(tree: Tree, task: Subtask) -> list[Subtask]:
    """The done subtasks under it that gave a result of their own. A parent's is only a digest of those."""
    return [
        done
        for child in tree.children(task)
        for done in ([child] if child.status == "done" and child.submitted else submissions(tree, child))
    ]


def _result(task: Subtask, text: str) -> str:
    return f"{task.id} {one_line(task.name, 60)}: {text}"


def result_so_far(tree: Tree, task: Subtask) -> str:
    """What it submitted or, if it was split, its children's results: never the claim of an attempt that failed."""
    done = [child for child in tree.children(task) if child.status == "done"]
    if done and not task.submitted and tree.returns(task):
        return done[-1].result
    return task.result if task.submitted else results(done, _ROLLED_UP)


def evidence(tasks: Sequence[Subtask], budget: int) -> str:
    """What tools returned in these subtasks, and which of their milestones were found to hold."""
    worked = [task for task in tasks if task.trace or task.status == "done"]
    if len(tasks) == 1:
        return clip(tasks[0].trace, budget)
    shown = worked[-(budget // _SHORTEST_RESULT) :]
    parts = [f"({len(worked) - len(shown)} earlier subtasks are not shown.)"] if len(shown) < len(worked) else []
    for task in shown:
        judged = [verdict.evidence for verdict in task.verdicts.values() if verdict.outcome == "judged"]
        verdict = f"\nJudged to hold: {one_line(' '.join(judged), 200)}" if judged and task.status == "done" else ""
        head = f"Subtask {task.id} {one_line(task.name, 60)} [{_status(task)}]"
        parts.append(f"{head}\n{clip(task.trace, budget // len(shown))}{verdict}")
    return "\n".join([*parts, *dropped(tasks)])


def dropped(tasks: Iterable[Subtask]) -> list[str]:
    """A line for each of the last few subtasks that were deleted after they had failed."""
    return [
        f"Subtask {task.id} ({one_line(task.goal, 200)}) failed and was dropped: {one_line(task.failure, 300)}"
        for task in tasks
        if task.deleted and task.failure
    ][-5:]


def _path(tree: Tree, task: Subtask) -> set[str]:
    return {each.id for each in (task, *tree.ancestors(task))}


def _status(task: Subtask) -> str:
    return "deleted" if task.deleted else task.status


def _lines(
    tree: Tree, parent: Subtask, path: set[str], line: Callable[[Subtask], str], before: int, after: int, descend: bool
) -> Iterator[str]:
    children, indent = parent.children, "  " * parent.depth
    on_path = (tree.place(tree[each]) for each in path if tree[each].parent == parent.id)
    unfinished = (place for place, child in enumerate(children) if not tree[child].finished)
    centre = next(chain(on_path, unfinished), len(children) - 1)
    first, last = max(0, centre - before), centre + after + 1
    if first:
        yield f"{indent}({first} earlier)"
    for child in (tree[each] for each in children[first:last]):
        yield indent + line(child)
        if child.id in path or (descend and not child.finished):
            yield from _lines(tree, child, path, line, before, after, descend)
    if len(children) > last:
        yield f"{indent}({len(children) - last} later)"
