"""A run as the text of a pull request: what was done, by which commit, how it was verified, and what is open."""

from collections.abc import Iterable, Iterator

from branchwork.data_structure.result import MilestoneResult, Result, TaskResult, walk
from branchwork.data_structure.text import clip, command_line, one_line
from branchwork.report.findings import not_examined
from branchwork.report.markdown import MOST_CHARACTERS, fenced, inline

_HELD = {"checked": "Checked", "judged": "Judged by a model", "unproven": "Passes, as it did before"}
_STANDING = {
    "done": "The run is done.",
    "unverified": "**The run is unverified:** nothing speaks against the work, but nothing shows that the goal is met.",
    "failed": "**The run failed,** so the goal is not met.",
}


def summary(result: Result) -> str:
    """Markdown. If it is too long, each list loses its end, and that of what was done loses the most."""
    goal = f"Goal: {inline(one_line(result.goal, 1_000))}"
    standing = _STANDING.get(result.status, f"**The run is {result.status},** so this is not all of the work.")
    if result.undone == "wholly":
        standing = "**The run's changes were taken out,** so none of this work is here."
    answer = f"Answer: {inline(clip(result.answer, 2_000))}" if result.answer else ""
    after = [
        _section("How the whole was verified", dict.fromkeys(_verified(result)), MOST_CHARACTERS // 4),
        _section("What was assumed", _assumed(result), MOST_CHARACTERS // 6),
        _section("What is open", [*_open(result)] or ["Nothing that the run knows of."], MOST_CHARACTERS // 3),
        f"Made by Branchwork, run `{result.run_id}`.",
    ]
    room = MOST_CHARACTERS - sum(map(len, (goal, standing, answer, *after)))
    parts = [goal, standing, answer, _section("What was done", _done(result), room), *after]
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(title: str, items: Iterable[str], room: int) -> str:
    kept, rest = [], list(items)
    while rest and (room := room - len(rest[0]) - 1) > 100:
        kept.append(rest.pop(0))
    more = [f"- And {len(rest):,} more, which `branchwork show` lists."] if rest else []
    return "\n".join([f"## {title}\n", *kept, *more]) if kept or more else ""


def _done(result: Result) -> Iterator[str]:
    commits = result.branch_details.commits if result.branch_details else ()
    tasks = {task.id: task for task in walk(result.tasks)}
    for commit in commits:
        task = None if commit.undoes else tasks.get(commit.task)
        lines = _evidence(task) if task and task.commit == commit.id else []
        yield "\n".join([f"- {commit.id[:12]} {inline(commit.subject)}", *lines])
    committed = {commit.task for commit in commits}
    for task in tasks.values():
        if task.status == "done" and not task.subtasks and task.id not in committed:
            name = f"- Subtask {task.id}: {inline(task.name)}{' (it changed no file)' if result.branch else ''}"
            yield "\n".join([name, *_evidence(task)])


def _evidence(task: TaskResult) -> list[str]:
    said = [f"  - Result: {inline(one_line(task.result, 500))}"] if task.result else []
    return [*said, *(f"  {line}" for line in _held(task.milestones))]


def _held(milestones: Iterable[MilestoneResult]) -> Iterator[str]:
    return (
        f"- {_HELD[each.outcome]}: {_point(each.description, each.run)}" for each in milestones if each.outcome in _HELD
    )


def _verified(result: Result) -> Iterator[str]:
    yield from _held((*result.milestones, *result.inherited))
    for each in result.requirements:
        if each.met:
            yield f"- {_HELD[each.outcome]}: {_point(each.description, each.run)}"
    if held_out := sum(each.met for each in result.holdout):  # Their commands stay unpublished.
        yield f"- Held-out checks that passed: {held_out} of {len(result.holdout)}"
    yield from _findings(result, "fixed")


def _assumed(result: Result) -> Iterator[str]:
    for each in result.assumption_details:
        confirmed = " (confirmed by the user)" if each.status == "confirmed" else ""
        yield f"- {each.id}: {inline(one_line(each.describe(), 2_000))}{confirmed}"


def _open(result: Result) -> Iterator[str]:
    """The weightiest first, since a long list loses its end."""
    if result.undone:
        yield "- Some work was taken back with `undo` or `revert`, so what is said above may no longer hold."
    if result.status in ("unverified", "paused") and result.message:
        yield f"- Why it is {result.status}: {inline(one_line(result.message, 500))}"
    for each in result.milestones:
        if each.outcome not in _HELD:
            yield f"- {'Fails' if each.outcome == 'failed' else 'Not verified'}: {_point(each.description, each.run)}"
    unmet = (each for each in result.requirements if not (each.met or result.findings))
    yield from (f"- Not met: {_point(each.description, each.run)}" for each in unmet)
    if failed := sum(not each.met for each in result.holdout):
        yield f"- Held-out checks that failed: {failed} of {len(result.holdout)}"
    doubts = [each.text for each in result.warning_details if each.about_checks]
    yield from map(_warning, doubts)
    yield from _findings(result, "open")
    yield from _unfinished(result)
    # Notices are about the user's checkout, and no reviewer's business.
    own = [notice for part in (result.branch_details, result.task_list) if part for notice in part.notices]
    yield from (_warning(each) for each in result.warnings if each not in own and each not in doubts)
    yield from _findings(result, "concern")
    yield from (f"- Not examined: {inline(one_line(each, 500))}" for each in not_examined(result))


def _unfinished(result: Result) -> Iterator[str]:
    kept = {each.task: each.ref for each in result.branch_details.set_aside} if result.branch_details else {}
    listed = {*kept, *(result.task_list.items if result.task_list else ())}
    for task in walk(result.tasks):
        subject = f"Subtask {task.id} ({inline(task.name)})"
        if task.status == "failed" or (task.deleted and task.failure):
            where = f" Its work is in no commit here, and is kept as {_code(kept[task.id])}." if task.id in kept else ""
            evidence = "".join(f"\n  {line}" for line in fenced(clip(task.failure, 600)).split("\n"))
            yield f"- {subject} failed{', and was dropped' if task.deleted else ''}.{where}{evidence}"
        elif task.id in listed and task.deleted:
            yield f"- {subject} was dropped."
        elif task.status != "done" and not task.deleted and not task.subtasks:
            yield f"- {subject} is not done."
        for each in task.milestones:
            if each.outcome == "stale":
                yield f"- {subject} passed this, which now fails: {_point(each.description, each.run)}"


def _findings(result: Result, status: str) -> Iterator[str]:
    for each in result.findings:
        if each.status == status:
            label = {"open": f"Finding {each.id}", "concern": f"Concern {each.id}", "fixed": "Found and fixed"}[status]
            yield f"- {label}: {_point(each.description, each.run)}"


def _warning(text: str) -> str:
    return f"- Warning: {inline(one_line(text, 500))}"


def _point(description: str, command: str | None) -> str:
    words = inline(one_line(description, 300))
    return words if not command else _code(command) if command == description else f"{words}, by {_code(command)}"


def _code(command: str) -> str:
    text = command_line(command, 300)
    fence = "`"
    while fence in text:
        fence += "`"
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
