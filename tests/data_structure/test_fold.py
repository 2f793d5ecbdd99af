"""Random edits and outcomes, played through the fold and the schedule with no I/O."""

import asyncio
import random
from copy import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from branchwork.checks.claims import concerns_in, finding_in, verdict_on
from branchwork.data_structure.edit_rules import Rules, edited
from branchwork.data_structure.edits import Add, Delete, EditError, Finish, Modify, Move, Split
from branchwork.data_structure.findings import Report
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.messages import Call, Message, Reply, Usage
from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.result import result_of
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import apply, fold
from branchwork.data_structure.verdicts import Requirement, Verdict
from branchwork.workflow import hunting
from branchwork.workflow.schedule import next_steps, repair_limit

MILESTONES = (
    Milestone(description="judged"),
    Milestone(description="checked", file="a"),
    Milestone(description="more"),
)
REPLY = Reply(message=Message(role="assistant", calls=[Call(id="1", name="f")]), usage=Usage(calls=1))


class WithoutSnapshots:
    async def diffs_since(self, _):
        return None


class Game:
    """Plays the model and the person at random, and checks the tree's rules after every event."""

    def __init__(self, seed, limits):
        self.dice, self.limits = random.Random(seed), limits
        self.luck, self.persons_turns = self.dice.choice([0.5, 0.8, 0.95]), 12
        own = self.specs(0) if self.chance(0.4) else ()
        own = [spec.model_copy(update={"needs": None}) for spec in own]
        start = ev.RunStarted(goal="g", workspace="w", limits=limits, milestones=self.milestones(), subtasks=own)
        self.events, self.state = [start], fold("run", [start])
        self.names = {task.id: task.parent for task in self.state.tree.walk()}

    def chance(self, share):
        return self.dice.random() < share

    def milestones(self):
        return tuple(self.dice.sample(MILESTONES, self.dice.randint(0, 2)))

    def specs(self, nest=0.15):
        return [
            SubtaskSpec(
                name=name,
                goal="g",
                milestones=self.milestones(),
                needs=self.dice.choice([None, None, (), ("a",) if name != "a" else None]),
                expand=self.chance(0.15),
                subtasks=self.specs(0) if self.chance(nest) else (),
            )
            for name in "abc"[: self.dice.randint(1, 3)]
        ]

    def record(self, event):
        before = {key: copy(task) for key, task in self.state.tree.tasks.items()}
        event = event.model_copy(update={"seq": len(self.events), "time": float(len(self.events))})
        self.events.append(event)
        apply(self.state, event)
        tree, undone = self.state.tree, getattr(event, "outcome", "") == "undone"
        assert sorted(task.id for task in tree.walk()) == sorted(tree.tasks)
        for key in tree.tasks.keys() - before.keys():
            assert key not in self.names and tree[key].depth <= self.limits.max_depth
            self.names[key] = tree[key].parent
        for key, old in before.items():
            if old.status == "done" and not isinstance(event, ev.Retried | ev.SentBack | ev.RunEnded):
                assert tree[key] == old
            if not undone and getattr(event, "author", "") != "person":
                new = tree[key]
                assert [child for child in new.children if child in old.children] == list(old.children)
                assert new.pinned == old.pinned and set(old.pinned) <= set(new.milestones)
                assert not (old.pinned and new.deleted and not old.deleted)

    def edit(self, author, task="0", stage=None, edit=None):
        tree, pick = self.state.tree, self.dice.choice
        target = task if self.chance(0.5) and stage else pick(list(tree.tasks))
        edits = [
            Split(target=target, subtasks=self.specs()),
            Add(target=target, subtasks=self.specs()),
            Modify(target=target, milestones=pick([None, self.milestones()])),
            Delete(target=target),
            *([Finish()] if self.chance(0.3) else []),
        ]
        if author == "person":
            edits += [
                Move(target=target, position=pick([1, 2, 3])),
                Modify(target=target, needs=pick(["all", (), ("a",)]), expand=self.chance(0.5)),
            ]
        edit, before = edit or pick(edits), tree.copy()
        interrupt = stage != "refine" or self.state.refinement.reason == "person"
        try:
            after = edited(tree, [edit], Rules(author, self.limits, interrupt=interrupt))
        except EditError:
            after = None
        assert tree == before
        if after is None:
            return False
        self.record(ev.PlanEdited(task=task, edits=[edit], author=author, stage=stage))
        for key in after.tasks.keys() - before.tasks.keys():
            after[key].mends = self.state.tree[key].mends  # Only the fold knows what is being repaired.
        assert self.state.tree == after
        for parent in {after[key].parent for key in after.tasks.keys() - before.tasks.keys()}:
            unfinished = sum(not child.finished for child in after.children(after[parent]))
            assert author == "person" or unfinished <= self.limits.widest
        return True

    def play(self):
        for _ in range(3_000):
            if self.state.ended:
                return
            steps = next_steps(self.state)
            assert 1 <= len({step.task for step in steps}) <= self.limits.parallel
            step, tree = self.dice.choice(steps), self.state.tree
            if step.action in ("plan", "execute"):
                for level in (tree[step.task], *tree.ancestors(tree[step.task])):
                    assert level.started or all(need.status == "done" for need in tree.dependencies(level))
            # A message can come while a step is in flight.
            if self.chance(0.03) and self.person_acts():
                self.record(ev.Steered(text="change it"))
            if self.chance(0.003):
                self.record(ev.RunEnded(status="failed", message="cancelled"))
            elif events := getattr(self, step.action)(tree[step.task], step):
                own = {"task": step.task, "conversation": step.conversation}
                for event in events if isinstance(events, list) else [events.model_copy(update=own)]:
                    self.record(event)
        pytest.fail(f"the run does not end: {next_steps(self.state)}")

    def person_acts(self):
        self.persons_turns -= 1
        return self.persons_turns > 0

    def plan(self, task, _):
        if not task.conversations:
            return began("plan")
        adopted = self.edit("model", task.id, "plan", Split(target=task.id, subtasks=self.specs()))
        return None if adopted or task.id == "0" else ev.PlanningFailed()

    def execute(self, task, _):
        if not task.conversations:
            return began("execute")
        return ev.Submitted(result="r", replan=self.chance(0.1)) if self.chance(0.9) else ev.TaskFailed(evidence="e")

    def check(self, task, step):
        outcome = {"check": "checked", "judge": "judged"}[step.action] if self.chance(self.luck) else "failed"
        places = [place for place, each in enumerate(task.milestones) if each.by_code == (step.action == "check")]
        return ev.Checked(verdicts=dict.fromkeys(places, Verdict(outcome=outcome)))

    def judge(self, task, step):
        assert all(verdict.outcome == "checked" for milestone, verdict in task.outcomes if milestone.by_code)
        if (step.conversation or "judge") not in task.conversations:
            return began("judge")
        if task.hunt.stage == "hunting":
            return self.report(task)
        beyond_checks = all(milestone.by_code for milestone in task.milestones)
        return ev.Verified(verdict=Verdict(outcome="judged")) if beyond_checks else self.check(task, step)

    def divide(self, task, _):
        if self.chance(0.2):
            return ev.HuntBegan()
        events = asyncio.run(hunting.begin_round(self.state, task, WithoutSnapshots()))
        slices = {"slices": ((),) * self.dice.randint(1, 3)}
        return [each.model_copy(update=slices) if isinstance(each, ev.HuntBegan) else each for each in events]

    def report(self, task):
        name = f"fault {len(self.events)}"
        point = Requirement(description=name, met=self.chance(self.luck), run=self.dice.choice([None, name]))
        found = [finding_in(self.state, task, point, ""), *concerns_in(self.state, task, [name] * self.chance(0.2))]
        verdicts = [verdict_on([point])] * (len(task.to_judge(None)) or 1)
        return ev.Examined(report=Report(verdicts=verdicts, findings=list(filter(None, found))))

    def gather(self, task, _):
        return hunting.end_round(self.state, task)

    def confirm(self, task, _):
        own = (each for each in self.state.findings_of(task, "open") if each.run and self.chance(self.luck))
        return ev.Confirmed(findings=[each.model_copy(update={"status": "fixed"}) for each in own])

    def baseline(self, *_):
        return ev.BaselineTaken(verdicts={})

    def audit(self, *_):
        return ev.Audited()

    def conclude(self, task, _):
        if events := hunting.hand_on(self.state, task):
            return events
        if any(child.lost for child in self.state.tree.children(task)):
            return ev.TaskFailed(evidence="a child")
        if all(verdict.outcome != "failed" for _, verdict in task.outcomes) and not task.hunt.objection:
            return ev.TaskDone(result="r")
        again = task.status != "split" and task.failed_attempts + 1 < self.limits.max_attempts
        return (ev.AttemptFailed if again else ev.TaskFailed)(evidence="e")

    def answer(self, task, _):
        return ev.Submitted(result="answer") if task.conversations else began("answer")

    def skip(self, *_):
        return ev.TaskSkipped()

    def reflect(self, task, _):
        return ev.Reflected(lesson="l") if task.conversations else began("reflect")

    def refine(self, task, step):
        refinement = self.state.refinement
        if not refinement:
            spent = {"failure": repair_limit(self.state, task), "replan": self.state.replans >= 3}.get(step.reason)
            return ev.RefinementRefused(reason=step.reason, message="limit") if spent else began("refine", step.reason)
        if refinement.conversation.call:
            obeyed = self.edit("model", task.id, "refine")
            return None if obeyed else ev.CallFinished(stage="refine", name="f", output="refused", ok=False)
        if len(refinement.conversation.turns) < 3 and self.chance(0.7):
            return ev.Replied(stage="refine", ability="a", reply=REPLY)
        return ev.RefinementEnded()

    def review(self, *_):
        if self.chance(0.3) or not self.person_acts():
            return ev.Reviewed(outcome="accepted")
        if self.state.review.history and self.chance(0.4):
            return ev.Reviewed(outcome="undone")
        return ev.Reviewed(outcome="changed" if self.edit("person") else "refused")

    def end(self, root, _):
        return ev.RunEnded(status=root.status)


def began(stage, reason=None, **more):
    return ev.Began(stage=stage, ability="a", briefing={}, reason=reason, **more)


LIMITS = st.builds(
    Limits,
    max_depth=st.integers(1, 3),
    max_width=st.integers(2, 4),
    max_repairs=st.integers(0, 2),
    max_refinements=st.integers(0, 8),
    parallel=st.sampled_from([1, 3]),
    replan=st.sampled_from(["failure", "always"]),
    review=st.booleans(),
)


@settings(max_examples=25)
@given(st.integers(0, 2**32), LIMITS)
def test_any_run_keeps_the_trees_rules_ends_and_is_the_fold_of_its_events(seed, limits):
    game = Game(seed, limits)
    game.play()
    for _ in range(2):
        tree = game.state.tree
        assert all(task.status in ("done", "failed", "skipped") for task in tree.walk())
        assert game.state.status != "done" or all(each.status != "open" for each in game.state.findings.values())
        assert (game.state.status == "done") == all(task.finished for task in tree.walk())
        for task in tree.walk():
            assert task.status != "done" or {v.outcome for _, v in task.outcomes} <= {"checked", "judged"}
        game.record(ev.RunResumed(limits=limits))
        game.record(ev.Retried(task=game.dice.choice(list(tree.tasks))))
        game.play()
    stored = [ev.EVENT_TYPES[event.type].model_validate_json(event.model_dump_json()) for event in game.events]
    assert fold("run", stored) == game.state
    assert result_of(game.state).status == game.state.status


def started(*events, expand=False, **limits):
    subtasks = [SubtaskSpec(name=name, goal="g", needs=(), expand=expand) for name in "ab"]
    return fold("run", [ev.RunStarted(goal="g", workspace="w", limits=Limits(**limits), subtasks=subtasks), *events])


def test_a_reply_that_lands_after_the_end_is_paid_for_and_changes_nothing_else():
    late = ev.Replied(task="1", stage="execute", ability="a", reply=REPLY)
    state = started(began("execute", task="1"), ev.RunEnded(status="failed"), late, ev.TaskDone(task="1", result="r"))
    assert (state.status, state.tree["1"].status, state.usage.calls) == ("failed", "skipped", 1)


def test_undo_does_not_reach_back_past_work_that_landed_during_a_review():
    state = started(began("execute", task="1"), ev.Steered(text="x"), review=True)
    assert len(state.review.history) == 1
    apply(state, ev.TaskDone(task="1", result="r"))
    assert state.review.history == []


@pytest.mark.parametrize(("stage", "before", "after"), [("plan", 3, 1), ("execute", 1, 3)])
def test_a_conversation_keeps_its_stage_when_resumed_with_another_depth(stage, before, after):
    state = started(
        began(stage, task="1"), ev.RunResumed(limits=Limits(max_depth=after)), expand=True, max_depth=before
    )
    assert [(step.action, step.task) for step in next_steps(state)] == [(stage, "1")]


def test_events_that_do_not_start_with_the_start_are_refused():
    with pytest.raises(LookupError, match="first event"):
        fold("run", [ev.Warned(text="x")])
