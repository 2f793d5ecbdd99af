"""A run as an MCP client reads it. It goes into a model's prompt, so its size is bounded whatever the run's."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from branchwork.data_structure.result import FindingResult, Result, TaskResult, walk
from branchwork.data_structure.text import clip, one_line, visible
from branchwork.report.findings import by_weight, not_examined
from branchwork.report.overview import overview
from branchwork.report.standing import basis, progress_words

_ANSWER = 20_000
_TASKS = 50
_LISTED = 20


def state_of(run: Result) -> dict[str, Any]:
    """Of many subtasks, those that are at work or have failed come first, then those nearest the goal."""
    tasks = list(walk(run.tasks))
    ranked = sorted(tasks, key=lambda task: (task.status not in ("doing", "failed"), task.id.count(".")))
    shown = {task.id for task in ranked[:_TASKS]}
    findings, view = by_weight(run.findings), overview(run)
    lists = {"needs_you": view.needs_you, "failed": view.failed, "at_work": view.at_work, "weakened": view.weakened}
    commits = run.branch_details.commits if run.branch_details else ()
    return {
        "run_id": run.run_id,
        "status": run.status,
        "overview": {
            "basis": basis(run),
            "progress": progress_words(run, view),
            **{name: _some([*map(str, entries)], 10, 300) for name, entries in lists.items()},
            "milestones": view.milestones,
            "findings": view.findings,
        },
        "undone": run.undone,
        "message": clip(run.message, 2_000),
        "goal": one_line(run.goal, 500),
        "answer": run.answer and clip(run.answer, _ANSWER, "; `branchwork show` has it all"),
        "milestones": [
            {
                "description": one_line(each.description, 200),
                "outcome": each.outcome,
                "evidence": clip(each.evidence, 300),
            }
            for each in run.milestones
        ],
        "questions": [
            {"question_id": each.id, "kind": each.kind, "task": each.task, "text": clip(visible(each.text), 1_000)}
            for each in run.questions[:_LISTED]
        ],
        "findings": [_finding(each) for each in findings[:_LISTED]],
        "findings_left_out": len(findings[_LISTED:]),
        "not_examined": _some(not_examined(run)),
        "assumptions": _some([each.line() for each in run.assumption_details]),
        "notes": _some(run.notes[-5:], length=500),
        "branch": run.branch,
        "commits": _some([f"{each.id[:12]} {each.subject}" for each in commits]),
        "tasks": [_task(task) for task in tasks if task.id in shown],
        "tasks_left_out": len(tasks) - len(shown),
        "files": run.files and {kind: _some(paths) for kind, paths in run.files},
        "proof": [{"description": each.description, "run": clip(visible(each.run), 1_000)} for each in run.proof[:20]],
        "warnings": _some(run.warnings),
        "usage": run.usage.model_dump(),
        "seconds": run.seconds,
    }


def _finding(finding: FindingResult) -> dict[str, Any]:
    texts = {} if finding.status == "fixed" else {"evidence": finding.evidence, "output": finding.output}
    return {
        **finding.model_dump(include={"id", "task", "status"}),
        "description": one_line(finding.description, 500),
        "run": finding.run and clip(visible(finding.run), 1_000),
        **{key: clip(text, 500) for key, text in texts.items() if text},
    }


def _task(task: TaskResult) -> dict[str, Any]:
    texts = {"goal": task.goal} if task.status != "done" else {"result": task.result}
    texts |= {"action": task.action, "failure": task.failure, "commit": task.commit or ""}
    return {
        "id": task.id,
        "name": one_line(task.name, 80),
        "status": task.status,
        **({"deleted": True} if task.deleted else {}),
        "milestones": dict(Counter(milestone.outcome for milestone in task.milestones)),
        **{key: one_line(text, 200) for key, text in texts.items() if text},
    }


def _some(texts: Sequence[str], most: int = _LISTED, length: int = 200) -> list[str]:
    more = [f"and {len(texts) - most} more"] if len(texts) > most else []
    return [*(one_line(text, length) for text in texts[:most]), *more]
