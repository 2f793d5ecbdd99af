"""The state of a run. It is the fold of the run's events, and `fold.apply` is the only code that changes it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from branchwork.data_structure.branch import Commit, SetAside
from branchwork.data_structure.conversation import Conversation, Stage
from branchwork.data_structure.edits import Edit
from branchwork.data_structure.findings import Finding, FindingStatus
from branchwork.data_structure.inputs import Inherited
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.messages import Usage
from branchwork.data_structure.notes import Assumption, Notebook
from branchwork.data_structure.questions import DROP, PauseReason, Question, Response, Revision
from branchwork.data_structure.run.events import (
    ENDED,
    EndStatus,
    Event,
    FileChanges,
    Noted,
    ProtectionBroken,
    RefineReason,
    RunStarted,
    Submitted,
    Warned,
)
from branchwork.data_structure.run.stall_detection import StallDetector
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.tree import Tree
from branchwork.data_structure.verdicts import Verdict, Verification


@dataclass(slots=True)
class Refinement:
    """PlanRefine at work. There is at most one at a time. `messages` are the places in `steering` that it acts on."""

    conversation: Conversation
    reason: RefineReason
    cause: str = ""
    messages: range = range(0)
    made: tuple[Edit, ...] = ()

    @property
    def edits(self) -> int:
        return len(self.made)


@dataclass(slots=True)
class Review:
    """`history` holds the tree, the number of steering messages and the assumptions before each change, for undo."""

    due: bool = False
    round: int = 0
    error: str = ""
    history: list[tuple[Tree, int, dict[str, Assumption]]] = field(default_factory=list)
    revisions: tuple[Revision, ...] = ()
    """The latest few since a person last accepted, undid or said something."""


@dataclass(slots=True)
class BranchState:
    """`tip` is the commit that the worktree builds on, and `holder` the subtask whose uncommitted work is there."""

    tip: str = ""
    holder: str | None = None
    disturbed: bool = False
    """Whether files may have changed since the holder's work came to be checked."""
    undo_due: str | None = None
    """The subtask whose undo has reached the worktree, but not yet the branch."""
    commits: list[Commit] = field(default_factory=list)
    by_task: dict[str, str] = field(default_factory=dict)
    """Each subtask's latest commit, unless its work was undone."""
    set_aside: list[SetAside] = field(default_factory=list)


@dataclass(slots=True)
class RunState:
    id: str
    start: RunStarted
    tree: Tree
    limits: Limits
    settings: dict[str, Any]
    protected: dict[str, str]
    seq: int = 0
    time: float = 0.0
    turn: int = 1
    """The number of the event that last started or resumed it."""
    status: Literal["running", "paused", EndStatus] = "running"
    message: str = ""
    """Why it is paused, unverified or failed."""
    paused_for: PauseReason | None = None
    breach: ProtectionBroken | None = None
    """With one, all that is left to do is to end the run."""
    cancelled: bool = False
    unconfirmed: frozenset[str] = frozenset()
    warnings: list[str] = field(default_factory=list)
    warned: dict[str, Warned] = field(default_factory=dict)
    """By its text, the event of each warning that has one."""
    files: FileChanges | None = None
    sources: dict[str, None] = field(default_factory=dict)

    usage: Usage = field(default_factory=Usage)
    usage_at_progress: Usage = field(default_factory=Usage)
    """What had been used when a subtask was last done, or the run was last resumed."""
    usage_by_task: dict[str, Usage] = field(default_factory=dict)
    usage_by_ability: dict[str, Usage] = field(default_factory=dict)
    seconds: float = 0.0
    """Time at work: pauses and waits for a person do not count."""
    seconds_by_task: dict[str, float] = field(default_factory=dict)
    at_work: dict[str, float] = field(default_factory=dict)
    """The value of `seconds` when each subtask now at work started."""
    actions: dict[str, str] = field(default_factory=dict)
    """What each subtask is doing right now, in a few words."""

    baseline: dict[int, Verdict] | None = None
    kept: dict[str, bool] = field(default_factory=dict)
    """The subtasks that have ended with a `keep` milestone, and whether each worked on an item of a `for_each`."""
    answer: Submitted | None = None
    """The last subtask's submission, if it gave the final answer and nothing has happened since."""
    verification: Verification = field(default_factory=Verification)
    findings: dict[str, Finding] = field(default_factory=dict)
    proof_files: dict[str, str] = field(default_factory=dict)
    """The evaluators' helpers and tests, by path."""
    notebook: Notebook = field(default_factory=Notebook)
    assumptions: dict[str, Assumption] = field(default_factory=dict)
    rivals_notes: list[Noted] = field(default_factory=list)
    """Those of attempts side by side, until one is chosen."""

    refinement: Refinement | None = None
    stalls: StallDetector = field(default_factory=StallDetector)
    declined: set[str] = field(default_factory=set)
    """The subtasks of which a provider has declined a request."""
    declined_in_a_row: set[str] = field(default_factory=set)
    """Those for which that was final, since a subtask was last done or the run was resumed."""
    waits: dict[str, str] = field(default_factory=dict)
    """By subtask: why its request waits for a retry, the latest last."""
    repairs: int = 0
    """Those since a subtask was last done with nothing of it left to mend."""
    replans: int = 0
    """Refinements after a success that changed the plan."""
    replan_after: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    """What the executor asked a person, with each answer."""
    steering: list[str] = field(default_factory=list)
    """A question that PlanRefine has answered leaves an empty place."""
    steering_heard: int = 0
    letters_read: int = 0
    review: Review = field(default_factory=Review)
    questions: dict[str, Question] = field(default_factory=dict)
    responses: dict[str, Response] = field(default_factory=dict)
    asking: set[str] = field(default_factory=set)
    """The questions that a step has put. Other work goes on past the rest."""
    blocked: dict[str, Question] = field(default_factory=dict)
    answered: dict[str, str] = field(default_factory=dict)
    """By failed subtask: the question that it waits for, then that with its answer, until PlanRefine has read it."""
    to_skip: list[str] = field(default_factory=list)
    unverified: dict[str, int] = field(default_factory=dict)
    """The subtasks whose changes no check has passed, each with the event at which those began."""
    snapshots_before: dict[str, str] = field(default_factory=dict)
    snapshots_after: dict[str, str] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)
    """By worker, the name of the copy that holds work of its that is not merged."""
    bases: dict[str, str] = field(default_factory=dict)
    """The snapshot that each one's latest copy was made from."""
    file_events: list[Event] = field(default_factory=list)
    """The events that tell who changed the workspace when."""
    branch: BranchState = field(default_factory=BranchState)
    ticked: set[str] = field(default_factory=set)
    """The items that the task list has been told are done."""

    @property
    def ended(self) -> bool:
        return self.status in ENDED

    @property
    def outage(self) -> str:
        """What the run is waiting out, if anything."""
        return next(reversed(self.waits.values()), "")

    def action(self, task: str) -> str:
        return "waiting out an outage" if task in self.waits else self.actions.get(task, "")

    @property
    def waits_for_person(self) -> bool:
        return not self.asking.isdisjoint(self.questions)

    @property
    def steering_waits(self) -> bool:
        """Whether there is a steering message that PlanRefine has not read."""
        return self.steering_heard < len(self.steering)

    @property
    def verifies_beyond_checks(self) -> bool:
        """Whether the evaluator is asked about the goal although none of its milestones is for it to judge."""
        return self.limits.verify and all(each.by_code or each.ability for each in self.tree.root.milestones)

    @property
    def only_reviews(self) -> bool:
        """Whether it must change nothing."""
        return self.start.under_review is not None and not self.start.under_review.fix

    @property
    def unreviewed(self) -> str:
        """A sentence on the parts of a change under review that are not here, if any."""
        unseen = self.start.under_review and self.start.under_review.unseen
        return f"Part of the change was not examined: {unseen}." if unseen else ""

    @property
    def found_met(self) -> bool:
        """Whether a capable evaluator has found the goal met."""
        verdicts = (self.verification.verdict, *(said for each, said in self.tree.root.outcomes if not each.ability))
        return any(each and each.outcome == "judged" and not each.advisory for each in verdicts)

    @property
    def dropped(self) -> set[str]:
        """The ids of the questions at which a person let a check go."""
        return {key for key, said in self.responses.items() if key.startswith(DROP) and said.action == "accept"}

    @property
    def lone_answerer(self) -> str | None:
        """The plan's only subtask, if it has given the final answer."""
        answerer = self.answer.task if self.answer else self.verification.answered_by
        return answerer if self.tree.root.children == (answerer,) else None

    @property
    def inherited(self) -> list[tuple[Inherited, Verdict]]:
        """Earlier runs' checks, once they have run again."""
        return list(zip(self.start.inherited, self.verification.inherited, strict=False))

    @property
    def lapsed(self) -> list[tuple[Inherited, Verdict]]:
        return [(each, verdict) for each, verdict in self.inherited if verdict.outcome == "failed"]

    def started_from(self, task: Subtask) -> str | None:
        """The snapshot against which its own work shows, in the folder that it works in."""
        if task.parent is None and self.start.base:
            return self.start.base
        return self.bases.get(task.worker) if task.in_copy else self.snapshots_before.get(task.id)

    def findings_of(self, task: Subtask, status: FindingStatus) -> list[Finding]:
        """Those that it owns. What a deleted subtask owned falls to its parent, unless a person dropped it."""
        return [each for each in self.findings.values() if each.status == status and self.owner_of(each) == task.id]

    def concerns_within(self, task: Subtask) -> list[Finding]:
        """Its own, and those of its subtasks."""
        below = {each.id for each in self.tree.walk(task)}
        return [each for each in self.findings.values() if each.status == "concern" and self.owner_of(each) in below]

    def owner_of(self, finding: Finding) -> str:
        task = self.tree.tasks.get(finding.owner, self.tree.root)
        return next(each.id for each in (task, *self.tree.ancestors(task)) if each.dropped or not each.deleted)

    def has_fixes_left(self, finding: Finding) -> bool:
        """One with no command gets one fix fewer, since only an evaluator can tell whether it worked."""
        return finding.fixes < self.limits.max_attempts - (finding.run is None)

    def conversation_of(self, task: Subtask, name: str) -> Conversation | None:
        """By its id. PlanRefine's belongs to the run, since the subtask that it is about can be edited away."""
        if name == "refine":
            return self.refinement.conversation if self.refinement else None
        return task.conversations.get(name)

    def conversation(self, event: Event, stage: Stage) -> Conversation:
        """The one that an event belongs to."""
        task = self.tree.root if stage == "refine" else self.tree.worker(event.task, event.rival)
        if found := self.conversation_of(task, event.conversation or stage):
            return found
        raise LookupError(f"subtask {event.task} has no conversation at the stage {stage}")
