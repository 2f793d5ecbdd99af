"""What a run takes over from the run that it follows up."""

import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress

from branchwork.agents.briefing.outline import all_results
from branchwork.checks.added_kinds import Kinds
from branchwork.config.settings import Settings
from branchwork.data_structure.inputs import EarlierRun, Inherited
from branchwork.data_structure.notes import assumption_lines
from branchwork.data_structure.plan import MAX_TEXT, Milestone
from branchwork.data_structure.result import evaluators_proof
from branchwork.data_structure.run.attribution import Attribution, with_work
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import clip, one_line
from branchwork.errors import BranchworkError, UsageError
from branchwork.journal.records import Records

LAST = "last"

_UNDONE = "undone. The user took back its changes, so none of its work is in the workspace."
_MOST_RUNS = 20
_MOST_CHECKS = 100
_GRANTS = {"pass_env": "--pass-env", "allow_domains": "--allow-domain", "allow_read": "--allow-read"}


def find_earlier(run: str, settings: Settings) -> RunState:
    if not run.strip():
        raise UsageError(f"--after takes a run's id, or {LAST}")
    with Records(settings.home, settings.journal) as records:
        return records.state(records.find(None if run == LAST else run, settings.workspace))


def undone_before(state: RunState, settings: Settings) -> dict[str, RunState]:
    """By id, the runs that it followed up and that have been undone since, wholly or in part."""
    found = {}
    with Records(settings.home, settings.journal) as records:
        for each in state.start.earlier:
            with suppress(BranchworkError):  # It may have been pruned.
                if _undone(earlier := records.state(each.id)):
                    found[each.id] = earlier
    return found


def runs_up_to(state: RunState, undone: Mapping[str, RunState]) -> tuple[EarlierRun, ...]:
    """Oldest first."""
    earlier = (_as_earlier(undone[each.id]) if each.id in undone else each for each in state.start.earlier)
    return (*earlier, _as_earlier(state))[-_MOST_RUNS:]


def _undone(state: RunState) -> set[str]:
    """The subtasks whose changes were taken back. If that is all of them, the goal is among them."""
    tasks = set(Attribution(state).undone.tasks)
    return tasks | {ROOT} if tasks and tasks >= with_work(state, state.tree.tasks) else tasks


def _as_earlier(state: RunState) -> EarlierRun:
    root, files, undone = state.tree.root, state.files, _undone(state)
    parts = {
        "Goal": root.goal,
        "The user added": "\n".join([*state.answers, *state.steering]),
        "Outcome": f"{state.status if state.ended else 'not finished'}. {state.message}".strip(),
        "Files changed": one_line(", ".join([*files.created, *files.changed, *files.deleted]), 1_000) if files else "",
        "Assumptions": assumption_lines(state.assumptions.values()),
        "Results": all_results(state.tree, root),
        "Answer": root.result if root.submitted else "",
    }
    if ROOT in undone:
        parts = {label: parts[label] for label in ("Goal", "The user added")} | {"Outcome": _UNDONE}
    elif undone:
        names = ", ".join(f"{task.id} ({task.name})" for task in state.tree.walk() if task.id in undone)
        parts["Outcome"] = f"partly undone. Whatever is said below, the user took back the work of {names}."
    account = "\n".join(f"{label}: {clip(text, MAX_TEXT)}" for label, text in parts.items() if text)
    notes = "" if undone else clip("\n".join(state.notebook.current), MAX_TEXT)  # They would tell of work that is gone.
    return EarlierRun(id=state.id, account=account, undone=bool(undone), notes=notes)


def checks_to_inherit(
    state: RunState, undone: Mapping[str, RunState], kinds: Kinds, notify: Callable[[str], None]
) -> tuple[Inherited, ...]:
    """Each once, the user's first. One that reads the answer was about that answer, so it is left behind."""
    unique: dict[object, Inherited] = {}
    checks, void = list(_checks(state)), [each for run in (state, *undone.values()) for each in _void(run)]
    if any(each in void for each in checks):
        notify("The checks of work that was undone are not carried over.")
    for each in sorted((each for each in checks if each not in void), key=lambda each: each.kind == "proof"):
        kind = kinds.get(each.milestone.check or "")
        if each.milestone.check and not kind:
            raise UsageError(
                f"run {state.id} has a check of the kind {each.milestone.check}, which a follow-up runs again; "
                "load the plugin that adds it"
            )
        if each.milestone.function:
            continue
        if each.kind == "holdout" or not (each.milestone.reads_answer or (kind and kind.reads_result)):
            unique.setdefault(tuple(each.milestone.checks), each)
    most = max(_MOST_CHECKS, sum(each.kind != "proof" for each in unique.values()))
    if len(unique) > most:
        notify(f"Of the {len(unique)} checks of earlier runs, only {most} are kept: all of yours, and the newest.")
    return tuple(unique.values())[:most]


def python_checks_lacking(state: RunState, given: Collection[str]) -> tuple[str, ...]:
    """A function cannot be stored, and only a person drops a check, so each is missed until it is given again."""
    void = _void(state)
    names = (*state.start.lacking_checks, *(each.milestone.function for each in _checks(state) if each not in void))
    return tuple(dict.fromkeys(name for name in names if isinstance(name, str) and name not in given))


def missing_grants(state: RunState, settings: Settings) -> str:
    """The flags that let the earlier run's commands reach more than this one's.

    They are not taken over: nobody could then withdraw one, and the earlier run may be another person's.
    """
    flags = ["--allow-net"] if state.settings.get("allow_net") and not settings.allow_net else []
    for name, flag in _GRANTS.items():
        if name != "allow_domains" or settings.allow_domains or not settings.allow_net:
            granted = set(map(str, getattr(settings, name)))
            flags += (word for each in state.settings.get(name, ()) if each not in granted for word in (flag, each))
    return shlex.join(flags)


def _void(state: RunState) -> list[Inherited]:
    """The run's own checks that were about work which has been undone."""
    undone, root = _undone(state), state.tree.root
    if ROOT in undone:
        baseline = state.baseline or {}
        held = [each for at, each in enumerate(root.milestones) if at in baseline and baseline[at].outcome == "checked"]
        return [each for each in _checks(state) if each not in state.start.inherited and each.milestone not in held]
    pinned = [each for task in state.tree.walk() if task.id in undone for each in task.pinned]
    return [Inherited(milestone=each, kind="check") for each in pinned if each not in root.written]


def _checks(state: RunState) -> Iterator[Inherited]:
    yield from (Inherited(milestone=each, kind="check") for each in state.tree.root.written if each.by_code)
    for task in state.tree.walk():
        held = (each for each, verdict in task.outcomes if verdict.outcome == "checked" and each in task.pinned)
        if task.parent and not task.served and not state.tree.in_item(task):
            yield from (Inherited(milestone=each, kind="check") for each in held)
    for command in state.start.holdout:
        yield Inherited(milestone=Milestone(description=command, run=command), kind="holdout")
    for each in reversed(evaluators_proof(state)):
        yield Inherited(milestone=Milestone(description=each.description, run=each.run), kind="proof")
    # In a run that is done, what lapsed was overruled: a proof by the evaluator, and a check by a person.
    overruled = [each for each, _ in state.lapsed if each.kind != "holdout"] if state.status == "done" else []
    yield from (each for each in state.start.inherited if each not in overruled and each.drop_id not in state.dropped)
