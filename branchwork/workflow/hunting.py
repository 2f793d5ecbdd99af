"""A round of hunting for faults: dividing the work among evaluators, gathering what they found, and who fixes it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from branchwork.agents.briefing.findings import for_author, listed
from branchwork.agents.context import Events
from branchwork.checks import slices
from branchwork.checks.claims import merged, verdict_on
from branchwork.checks.kinds import unmet
from branchwork.data_structure.findings import Finding, Slice
from branchwork.data_structure.plan import SubtaskSpec
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import clip, one_line
from branchwork.data_structure.verdicts import Verdict
from branchwork.errors import JournalError
from branchwork.workspace.history.diff import FileDiff
from branchwork.workspace.workspace import Workspace

_FAILURE = 12_000


async def begin_round(state: RunState, task: Subtask, workspace: Workspace) -> Events:
    """After the last round, or where nothing new is there to look at, the commands of its findings have settled it."""
    hunt, places = task.hunt, task.to_judge(None)
    since = hunt.snapshot or state.started_from(task)
    changes = await slices.changes_in(workspace, since, state.start.hidden)
    examined = await _examined_below(state, task, workspace)
    new = {path: each for path, each in (changes or {}).items() if path not in examined}
    has_news, asked = changes is None or bool(new), tuple(task.milestones[place].id for place in places)
    if not state.findings_of(task, "open") and all(each.run in hunt.weighed for each in hunt.lapsed):
        if not has_news and _is_for_concerns(state, task):
            left = Verdict(outcome="judged", evidence="It changed no file, so the concerns stand.")
            return [*_verdict_events(task, [left] * len(places)), ev.HuntEnded(task=task.id)]
        settled = _settled_by_commands(state, task) if hunt.rounds and hunt.milestones == asked else None
        # Where the answer is all the work, no command has tested a new one that was written for a concern.
        unread = task.result != hunt.result and not any(hunt.slices) and settled == _merged(task)
        if settled and not unread and (hunt.rounds >= state.limits.rounds or not has_news):
            return [*_verdict_events(task, settled), ev.HuntEnded(task=task.id)]
        if not (hunt.rounds or has_news or places or task.id == ROOT):
            return [ev.HuntBegan(task=task.id)]
    divided = _later_slices(state, task, new) if hunt.rounds else slices.divide(new)
    snapshot = None if changes is None else await workspace.snapshot()
    return [ev.HuntBegan(task=task.id, slices=divided, milestones=asked, snapshot=snapshot)]


def _is_for_concerns(state: RunState, task: Subtask) -> bool:
    """Whether it was added only to have the pass at its parent's concerns."""
    owned = [each for each in state.findings.values() if each.owner == task.id]
    return bool(owned) and all(each.status == "concern" and each.task == task.parent for each in owned)


async def _examined_below(state: RunState, task: Subtask, workspace: Workspace) -> set[str]:
    """The files that its subtasks' evaluators had, less those changed by work that no evaluator saw."""
    below = [] if task.attempts else list(state.tree.walk(task))[1:]
    done = (each for each in below if each.status == "done")
    paths = {part.path for each in done for seen in each.hunt.examined for part in seen.parts}
    with_findings = {each.task for each in state.findings.values()}
    for each in below if paths else ():
        unseen = each.template or (each.attempts and not (each.status == "done" and each.hunt.examined))
        last_round = each.hunt.snapshot if each.id in with_findings else None  # Fixes may have followed it.
        before = state.snapshots_before.get(each.id) if unseen else last_round
        after = state.snapshots_after.get(each.id)
        if before and after and not state.tree.in_item(each):
            with suppress(JournalError):
                changes = await workspace.changes_between(before, after)
                paths -= {*changes.created, *changes.changed, *changes.deleted}
    return paths


def _later_slices(state: RunState, task: Subtask, changes: Mapping[str, FileDiff]) -> tuple[Slice, ...]:
    """Where faults were found there are more, and a slice that got no verdict still needs one.

    Whatever else has changed since goes to the first of those slices.
    """
    hunt = task.hunt
    unheard = any(not verdict.requirements for said in hunt.reports.values() for verdict in said.verdicts)
    hunts_on = (hunt.rounds < state.limits.rounds or unheard) and len(hunt.slices) > 1
    found = (place for place, said in sorted(hunt.reports.items()) if any(v.outcome != "judged" for v in said.verdicts))
    fruitful = [hunt.slices[place] for place in found if hunts_on]
    taken = {part.path for each in fruitful for part in each}
    first, *others = slices.divide({path: each for path, each in changes.items() if path not in taken})
    return ((*first, *fruitful[0]), *fruitful[1:], *others) if fruitful else (first, *others)


def _settled_by_commands(state: RunState, task: Subtask) -> list[Verdict] | None:
    """The last round's verdicts, if all that spoke against the work then is a command that passes now."""
    fixed = {each.run for each in state.findings.values() if each.status == "fixed" and each.run}
    verdicts = _merged(task)
    points = [point for each in verdicts for point in each.requirements]
    if any(each.outcome == "open" or not each.requirements for each in verdicts):
        return None
    if not all(each.met or each.run in fixed for each in points):
        return None
    now = {"met": True, "evidence": "This was a fault, and its command passes now.", "output": ""}
    return [
        verdict_on([point if point.met else point.model_copy(update=now) for point in each.requirements])
        for each in verdicts
    ]


def _merged(task: Subtask) -> list[Verdict]:
    reports = (report.verdicts for _, report in sorted(task.hunt.reports.items()))
    return [merged(of_one_milestone) for of_one_milestone in zip(*reports, strict=True)]


def end_round(state: RunState, task: Subtask) -> Events:
    """Every slice's evaluator has reported."""
    hunt, verdicts = task.hunt, _merged(task)
    said = [each for _, report in sorted(hunt.reports.items()) for each in report.findings]
    for check, now in task.outcomes:  # Only a review comes this far with one that fails.
        if check.run and now.outcome == "failed":
            words = f"A check fails: {check.description}"
            said.append(Finding(task=task.id, owner=task.id, description=words, run=check.run, output=now.evidence))
    if any(each.status == "open" for each in said):
        said += [each for each in _unshown(task, verdicts) if all(each.description != f.description for f in said)]
    # So that the loop ends even if every look at a fix brings something new.
    late = {"fixes": max(0, hunt.rounds - max(1, state.limits.rounds) - 1)}
    news: dict[object, Finding] = {}
    for each in _up_to_date(state, task, said):
        if not _is_outweighed(state, each, news.get(_identity(each))):
            news[_identity(each)] = each.model_copy(update=late) if _is_new(state, each) else each
    if any(verdict.requirements for verdict in hunt.reports[0].verdicts):
        for each in awaiting_a_look(state, task):
            news.setdefault(each.id, each.model_copy(update={"status": "fixed"}))
    objection = "\n".join(each.evidence for each in verdicts if each.outcome == "failed")
    ended = ev.HuntEnded(task=task.id, findings=tuple(news.values()), objection=objection)
    return [*_verdict_events(task, verdicts), ended]


def _up_to_date(state: RunState, task: Subtask, said: Iterable[Finding]) -> Iterator[Finding]:
    """Another subtask's concern may have been handed on or closed since a slice spoke of it. Only its words change."""
    below = {each.id for each in state.tree.walk(task)}
    for each in said:
        if not (now := state.findings.get(each.id)) or state.owner_of(now) in below:
            yield each
        elif now.status == "concern":
            yield now.model_copy(update={"description": each.description, "evidence": each.evidence})


def _is_outweighed(state: RunState, finding: Finding, earlier: Finding | None) -> bool:
    """To repeat a concern takes back neither the same round's proof that it is a fault, nor its correction."""
    if not earlier or finding.status != "concern":
        return False
    return earlier.status == "open" or (earlier.status == "concern" and finding == state.findings.get(finding.id))


def _is_new(state: RunState, finding: Finding) -> bool:
    """Or a concern that has proved to be a fault."""
    return not finding.id or (state.findings[finding.id].status, finding.status) == ("concern", "open")


def _identity(finding: Finding) -> object:
    """One command, such as a file of tests, may show several faults."""
    return finding.id or (finding.description, finding.run or finding.evidence)


def _unshown(task: Subtask, verdicts: Sequence[Verdict]) -> Iterator[Finding]:
    """Objections whose commands pass. Alone they fail the work; beside findings, the worker would not hear of them."""
    for point in (point for each in verdicts for point in each.requirements):
        if not (point.met or point.run) and point.output:
            evidence = f"{point.evidence} (The evaluator's command did not show this.)"
            yield Finding(
                task=task.id, owner=task.id, description=point.description, evidence=evidence, status="concern"
            )


def awaiting_a_look(state: RunState, task: Subtask) -> list[Finding]:
    """Those that no command can close. They are closed unless the next evaluator repeats them."""
    faults = [each for each in state.findings_of(task, "open") if not each.run]
    return [*faults, *(each for each in state.findings_of(task, "concern") if each.fixes and not each.run)]


def _verdict_events(task: Subtask, verdicts: Sequence[Verdict]) -> Events:
    if places := task.to_judge(None):
        return [ev.Checked(task=task.id, verdicts=dict(zip(places, verdicts, strict=True)))]
    return [ev.Verified(verdict=verdicts[0])] if task.id == ROOT else []


def hand_on(state: RunState, task: Subtask) -> Events:
    """Its findings go to whoever can fix them, and one that has survived its fixes fails it. Else there is no event."""
    hunt = task.hunt
    if task.rival or not (hunt.confirmed or hunt.stage == "none"):
        return []
    faults = [each for each in state.findings_of(task, "open") if each.run or hunt.stage != "due"]
    has_a_pass = hunt.stage == "ended" and not (hunt.concerns_sent or state.only_reviews)
    concerns = state.findings_of(task, "concern") if has_a_pass else []
    if not faults and (not concerns or hunt.objection or unmet(task.outcomes)):
        return []
    names, author = tuple(each.id for each in (*faults, *concerns)), _author(state, task)
    if state.only_reviews:
        return [_failure(task, "The review found faults:", faults)]
    if not all(map(state.has_fixes_left, faults)):
        return [_failure(task, "What the evaluator found is not fixed:", faults)]
    if author:
        return [ev.SentBack(task=author.id, findings=names, text=for_author(faults, concerns))]
    # Its result would be the new child's, or something is missing that has to be planned.
    needs_a_plan = faults and not any(each.run for each in faults) and task.children
    if task.template or state.tree.returns(task) or needs_a_plan:
        return [_failure(task, "The evaluator found that it is not met:", faults)] if faults else []
    goal = f"Deal with the evaluator's findings {', '.join(names)} in the work done so far. They are given below."
    first, more = [*faults, *concerns][0], f" and {len(names) - 1} more" if names[1:] else ""
    name = f"{'Fix' if faults else 'Look into'}: {one_line(first.description, 50)}{more}"
    return [ev.FixPlanned(task=task.id, findings=names, subtask=SubtaskSpec(name=name, goal=goal))]


def _author(state: RunState, task: Subtask) -> Subtask | None:
    """The one subtask that did all of this work. One that has its commit is not taken up again."""
    if task.id == ROOT and len(task.children) == 1 and not state.start.branch:
        task = state.tree[task.children[0]]
    return task if task.submitted and task.attempts and task.status != "split" and not task.template else None


def _failure(task: Subtask, lead: str, faults: Iterable[Finding]) -> ev.TaskFailed:
    return ev.TaskFailed(task=task.id, evidence=f"{lead}\n{clip(listed(faults), _FAILURE)}")
