"""One node of the plan tree."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from branchwork.data_structure.conversation import Conversation
from branchwork.data_structure.findings import Hunt
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.verdicts import OPEN, Verdict

ROOT = "0"

Status = Literal["todo", "doing", "done", "failed", "split", "skipped"]


def worker_id(task: str, rival: int) -> str:
    """What has a folder and commands of its own: a subtask, or one of its rivals."""
    return f"{task}#{rival}" if rival else task


@dataclass(slots=True)
class Subtask:
    """One node. Its fields hold immutable values, apart from its conversations and rivals."""

    id: str
    name: str
    goal: str
    parent: str | None = None
    children: tuple[str, ...] = ()
    criticism: str = ""
    ability: str | None = None
    needs: tuple[str, ...] | None = None
    expand: bool = False
    written: tuple[Milestone, ...] = ()
    """The milestones as planned; see `milestones`."""
    own_pinned: tuple[Milestone, ...] = ()
    """Those of them that a person wrote. They keep a model from deleting it."""
    each_subtask: tuple[Milestone, ...] = ()
    """Those that a person gave to every subtask."""
    verbatim: bool = False
    """Whether a person wrote its goal, or it was changed on purpose, so that no other wording may stand in for it."""
    added_after: str | None = None
    """If that sibling is deleted, this one is its replacement."""
    returns: dict[str, Any] | None = None
    """The JSON Schema that it declares; see `Tree.returns`."""
    for_each: str | tuple[Any, ...] | None = None
    may_fail: int = 0
    template: "Subtask | None" = None
    """Itself as it was planned, once its `for_each` has made its children."""
    item: str | None = None
    """As JSON, if `for_each` made it."""
    wave: int | None = None
    """If it is an item of a task list. Neighbours of one wave may be worked on side by side."""
    holds_list: bool = False
    """Whether its children are such items, which go in order although they do not need each other."""

    status: Status = "todo"
    deleted: bool = False
    """Tells a subtask that was skipped on purpose from one that a failure held back."""
    dropped: bool = False
    """Whether a person had it deleted, with its findings and its unverified work."""
    started: bool = False
    settled: bool = False
    """Whether PlanRefine has had its say on this failure."""
    excused: bool = False
    """It is a failed item that `may_fail` allows."""
    typed: bool = False
    """Whether the result that it ended with is JSON."""
    submitted: bool = False
    replan: bool = False
    attempts: int = 0
    failed_attempts: int = 0
    """Since it was last planned or repaired."""
    repairs: int = 0
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    """By milestone position. Replaced, never changed in place."""
    stale: dict[int, str] = field(default_factory=dict)
    """The evidence against each milestone that held when it ended, and no longer does."""
    broke: frozenset[tuple[str, int]] = frozenset()
    """The `keep` milestones, by subtask and position, that were first found broken after its work."""
    unmet: tuple[Milestone, ...] = ()
    """Those that it has failed and not passed since, including any that a model then replaced."""
    mends: str | None = None
    """The subtask whose failure it was made to repair, however many repairs lie between."""
    stuck: bool = False
    result: str = ""
    trace: str = ""
    failure: str = ""
    lesson: str | None = None
    """What reflection drew from the last failure; None until it has been asked."""
    note: str = ""
    background: tuple[str, ...] = ()
    """The commands that it takes to be running."""
    served: tuple[str, ...] = ()
    """Those that were running when it submitted, which its checks may need."""
    conversations: Mapping[str, Conversation] = field(default_factory=dict)
    """Those that are open, by id. Replaced, never changed in place."""
    last_attempt: Conversation | None = None
    """The one that it submitted from, which findings take up again."""
    hunt: Hunt = field(default_factory=Hunt)

    in_copy: bool = False
    merged: bool = False
    """Whether its last submission was made in a copy that is now merged, so that its checks are to run once more."""
    conflicts: int = 0
    """Since its last merge."""
    rivals: tuple["Subtask", ...] = ()
    """Copies of it, outside the tree, that each make its present attempt in their own way."""
    rival: int = 0
    """Which of those it is, from 1."""

    @property
    def worker(self) -> str:
        return worker_id(self.id, self.rival)

    @property
    def attempt(self) -> Conversation | None:
        """The executor's open conversation."""
        return self.conversations.get("execute")

    @property
    def depth(self) -> int:
        return 0 if self.id == ROOT else self.id.count(".") + 1

    @property
    def milestones(self) -> tuple[Milestone, ...]:
        return (*self.own_milestones, *self.standing) if self.each_subtask else self.own_milestones

    @property
    def standing(self) -> tuple[Milestone, ...]:
        """Those of `each_subtask` that are not its own as well."""
        return tuple(each for each in self.each_subtask if each not in self.written)

    @property
    def pinned(self) -> tuple[Milestone, ...]:
        """The milestones that a person wrote, which no model may change or drop."""
        return self.own_pinned + self.each_subtask

    @property
    def own_milestones(self) -> tuple[Milestone, ...]:
        """A subtask with no milestone has its goal as a judged one."""
        if self.template and not self.written:
            but = f", but for at most {self.may_fail}" if self.may_fail else ""
            return (Milestone(description=f"Each item is done{but}"),)
        return self.written or (Milestone(description=self.goal),)

    @property
    def value(self) -> Any:
        return json.loads(self.result) if self.typed else self.result

    def is_called(self, name: str) -> bool:
        return name.casefold() in (self.id, self.name.casefold())

    @property
    def outcomes(self) -> list[tuple[Milestone, Verdict]]:
        now = self.verdicts | {place: Verdict(outcome="stale", evidence=why) for place, why in self.stale.items()}
        return [(milestone, now.get(place, OPEN)) for place, milestone in enumerate(self.milestones)]

    def to_judge(self, ability: str | None) -> list[int]:
        """The places of the open milestones that name this ability, or none."""
        waiting = ((place, each) for place, (each, verdict) in enumerate(self.outcomes) if verdict.outcome == "open")
        return [place for place, each in waiting if each.ability == ability and not each.by_code]

    @property
    def replaced(self) -> list[Milestone]:
        """The milestones that it failed, and that a model then took away."""
        return [milestone for milestone in self.unmet if milestone not in self.milestones]

    @property
    def work_checks(self) -> list[Milestone]:
        """Its code milestones that make sense before the final answer is written."""
        return [milestone for milestone in self.written if milestone.by_code and not milestone.reads_answer]

    @property
    def files(self) -> list[str]:
        """Those that its milestones ask for."""
        return [milestone.file for milestone in self.written if milestone.file]

    @property
    def finished(self) -> bool:
        """Ended well: done, deleted from the plan, or excused. Finished work is never edited."""
        return self.status == "done" or self.deleted or self.excused

    @property
    def lost(self) -> bool:
        """Ended badly: left failed, or held back by a failure."""
        return not self.finished and (self.status == "skipped" or (self.status == "failed" and self.settled))

    def reopen(self, status: Status) -> None:
        """Put it back to work. What earlier attempts taught stays."""
        self.close_conversations()
        self.status, self.rivals = status, ()
        self.deleted = self.settled = self.submitted = self.stuck = self.in_copy = False
        self.excused = self.typed = self.dropped = False
        self.failed_attempts = 0
        self.verdicts, self.stale, self.hunt = {}, {}, self.hunt.afresh()

    def skip(self, deleted: bool) -> None:
        self.status = "skipped"
        self.deleted, self.in_copy = deleted, False
        self.conversations, self.rivals = {}, ()

    def close_conversations(self) -> None:
        """What its attempt did stays, as `trace`."""
        if self.attempt:
            self.trace = self.attempt.trace()
        self.conversations = {}

    def close_conversation(self, name: str) -> None:
        self.conversations = {key: each for key, each in self.conversations.items() if key != name}
