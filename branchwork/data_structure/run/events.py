"""Everything that can happen in a run. These are the journal's format: a field may be added, with a default, and any
other change needs a step in `journal/migrations.py`.
"""

import re
from typing import Any, Literal, get_args

from branchwork.data_structure.base import Record
from branchwork.data_structure.branch import Branch
from branchwork.data_structure.conversation import Stage
from branchwork.data_structure.edits import Author, Edit
from branchwork.data_structure.findings import Finding, Report, Slice
from branchwork.data_structure.inputs import Attachment, EarlierRun, Inherited, Instructions, UnderReview
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.messages import Picture, Reply, Usage
from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.questions import PauseReason, Question, Response
from branchwork.data_structure.questions import RefineReason as RefineReason
from branchwork.data_structure.subtask import ROOT, worker_id
from branchwork.data_structure.task_list import TaskList
from branchwork.data_structure.verdicts import Originals, Requirement, Verdict

Writer = Literal["run", "user", "unknown"]
EndStatus = Literal["done", "unverified", "failed"]
ENDED = get_args(EndStatus)


class Event(Record):
    """`seq` counts a run's events from 1, `time` is in Unix seconds, and `task` is the subtask concerned.

    Within a subtask, `rival` is the number of an attempt that is made beside others. `conversation` is the id of the
    conversation concerned, where that is not simply the name of its stage.
    """

    type: str
    seq: int = 0
    time: float = 0.0
    task: str = ROOT
    rival: int = 0
    conversation: str = ""

    @property
    def worker(self) -> str:
        return worker_id(self.task, self.rival)


class FileChanges(Record):
    created: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()


class RunStarted(Event):
    """`subtasks` is a plan that a person brought. `protected` and `check_inputs` are fingerprints of files.

    `holdout` are the checks that no model sees, and `hidden` their files in the workspace.
    """

    type: Literal["run_started"] = "run_started"
    goal: str
    workspace: str
    milestones: tuple[Milestone, ...] = ()
    each_subtask: tuple[Milestone, ...] = ()
    subtasks: tuple[SubtaskSpec, ...] = ()
    limits: Limits
    settings: dict[str, Any] = {}
    answer_schema: dict[str, Any] | None = None
    protected: dict[str, str] = {}
    check_inputs: dict[str, str] = {}
    held_out_inputs: dict[str, str] = {}
    check_programs: tuple[str, ...] = ()
    """What all the checks ran at the start, and so whose settings are among those files."""
    lacking_checks: tuple[str, ...] = ()
    """The names of earlier runs' Python checks that were not given again."""
    holdout: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    instructions: Instructions = Instructions()
    attachments: dict[str, Attachment] = {}
    earlier: tuple[EarlierRun, ...] = ()
    inherited: tuple[Inherited, ...] = ()
    proof_files: dict[str, str] = {}
    """Those that the inherited proofs need."""
    under_review: UnderReview | None = None
    base: str | None = None
    """A snapshot of the files without the change that is under review."""
    branch: Branch | None = None
    task_list: TaskList | None = None

    @property
    def listed_in(self) -> str:
        """The folder that the user started it in. On a branch, `workspace` is in a worktree of the run's own."""
        return self.branch.checkout if self.branch else self.workspace


class RunResumed(Event):
    """`protected` holds the fingerprints of paths that are protected from now on.

    With `verify_afresh`, files may have changed while it was stopped, so what was found of the goal no longer counts.
    """

    type: Literal["run_resumed"] = "run_resumed"
    limits: Limits
    settings: dict[str, Any] = {}
    protected: dict[str, str] = {}
    verify_afresh: bool = False
    then: Writer | None = None
    """As for a snapshot."""


class RunPaused(Event):
    type: Literal["run_paused"] = "run_paused"
    reason: PauseReason
    message: str


class Interrupted(Event):
    """The run was found without a driver, so the time since its last event was no time at work."""

    type: Literal["interrupted"] = "interrupted"


class RunEnded(Event):
    """`unconfirmed` are the subtasks whose checks were not run again, although the files may have changed since."""

    type: Literal["run_ended"] = "run_ended"
    status: EndStatus
    message: str = ""
    files: FileChanges | None = None
    cancelled: bool = False
    unconfirmed: tuple[str, ...] = ()


class Warned(Event):
    type: Literal["warned"] = "warned"
    text: str
    about_checks: bool = False
    """Whether it casts doubt on checks that passed."""


class Began(Event):
    """An agent starts a conversation. At the stage `execute`, that is a new attempt."""

    type: Literal["began"] = "began"
    stage: Stage
    ability: str
    briefing: dict[str, Any]
    reason: RefineReason | None = None


class Replied(Event):
    type: Literal["replied"] = "replied"
    stage: Stage
    ability: str
    reply: Reply
    seconds: float = 0.0


class Spent(Event):
    """A model call whose reply is no part of a conversation."""

    type: Literal["spent"] = "spent"
    ability: str
    usage: Usage


class PromptTuned(Event):
    """An empty `prompt` means that the default stays."""

    type: Literal["prompt_tuned"] = "prompt_tuned"
    stage: Stage
    prompt: str


class FeedbackGiven(Event):
    """Branchwork's own words to the model, after its last reply. `failed` are the milestones that they are about."""

    type: Literal["feedback_given"] = "feedback_given"
    stage: Stage
    text: str
    failed: tuple[Milestone, ...] = ()


class CallStarted(Event):
    """The intent to run a tool, stored before it runs."""

    type: Literal["call_started"] = "call_started"
    name: str
    summary: str
    stage: Stage = "execute"


class CallFinished(Event):
    """The whole result of a conversation's next call. The model is shown at most `shown` characters of it."""

    type: Literal["call_finished"] = "call_finished"
    stage: Stage
    name: str
    output: str
    ok: bool
    shown: int = 4_000
    sources: tuple[str, ...] = ()
    found_tools: tuple[str, ...] = ()
    pictures: tuple[Picture, ...] = ()


class WorkStarted(Event):
    """The intent to call an agent's `work`, stored before it runs."""

    type: Literal["work_started"] = "work_started"
    agent: str


class Progressed(Event):
    """What an agent's `work`, or an ACP agent in any role, says that it is doing."""

    type: Literal["progressed"] = "progressed"
    text: str
    detail: str = ""


class Waiting(Event):
    """Its request has failed, and will be sent again after a while."""

    type: Literal["waiting"] = "waiting"
    text: str


class Declined(Event):
    """The provider will not serve this conversation. Unless that is `final`, it is asked again with less context."""

    type: Literal["declined"] = "declined"
    stage: Stage
    reason: str
    final: bool = True
    broke_down: bool = False
    """The replies were empty, or a coding agent crashed or stopped short. Less context would not mend that."""


class WorkPaused(Event):
    """An agent's `work` was stopped, as by a pause. The next attempt is told `text`, and none has failed."""

    type: Literal["work_paused"] = "work_paused"
    text: str


class BackgroundChanged(Event):
    """The commands that a subtask now has running in the background.

    `interrupted` says that some were lost before its checks were over, so that its work goes to a new attempt.
    """

    type: Literal["background_changed"] = "background_changed"
    running: tuple[str, ...] = ()
    interrupted: str = ""


class PlanEdited(Event):
    """An edit made in a conversation names its `stage`, and `reply` is the result of the call that asked for it."""

    type: Literal["plan_edited"] = "plan_edited"
    edits: tuple[Edit, ...]
    author: Author
    stage: Literal["plan", "refine"] | None = None
    reply: str = ""


class Mapped(Event):
    """A subtask with `for_each` is reached, and gets a child for each of these."""

    type: Literal["mapped"] = "mapped"
    items: tuple[Any, ...]


class PlanningFailed(Event):
    """No valid plan came for a subtask marked `expand`, so it is executed as it is."""

    type: Literal["planning_failed"] = "planning_failed"


class Submitted(Event):
    """The executor claims a result, or, for the root, the answer is written. Its milestones come next.

    The last subtask may give the final `answer` with its result.
    """

    type: Literal["submitted"] = "submitted"
    result: str
    replan: bool = False
    answer: str = ""


class Noted(Event):
    """What a planner or a worker has learned, and has assumed, for those who come later.

    With `replaces`, the work has been mended since the subtask's earlier notes or assumptions, which these stand for.
    """

    type: Literal["noted"] = "noted"
    replaces: bool = False
    notes: str = ""
    assumptions: tuple[str, ...] = ()


class NotesCondensed(Event):
    """`text` stands for the run's first `count` notes from now on. If it is empty, they stay as they were."""

    type: Literal["notes_condensed"] = "notes_condensed"
    count: int
    text: str


class StepsSummarised(Event):
    """`text` stands for a conversation's first `count` turns from now on."""

    type: Literal["steps_summarised"] = "steps_summarised"
    stage: Stage
    count: int
    text: str


class AssumptionsSettled(Event):
    """A person has confirmed the assumptions with these ids, or has put a `correction` in the place of one."""

    type: Literal["assumptions_settled"] = "assumptions_settled"
    assumptions: tuple[str, ...]
    correction: str = ""


class Checked(Event):
    """Verdicts by milestone position. Those of the goal's checks name the state of the `files` that they are about."""

    type: Literal["checked"] = "checked"
    verdicts: dict[int, Verdict]
    files: str = ""


class Rechecked(Event):
    """Its work has broken or mended `keep` milestones. `stale` is as in `Audited`, for their subtasks alone."""

    type: Literal["rechecked"] = "rechecked"
    stale: dict[str, dict[int, str]]


class BaselineTaken(Event):
    """What the goal's checks said before any work, by milestone position."""

    type: Literal["baseline_taken"] = "baseline_taken"
    verdicts: dict[int, Verdict]


class Audited(Event):
    """Finished subtasks' checks have run again. `stale` has the evidence, by subtask and position, against any that
    failed. A `fault` fails the goal. `packages` were written to in the environment that the checks run in.
    `inherited` is what earlier runs' checks say now, in their order. `files` is as in `Checked`.
    """

    type: Literal["audited"] = "audited"
    stale: dict[str, dict[int, str]] = {}
    originals: Originals | None = None
    packages: tuple[str, ...] = ()
    fault: str = ""
    inherited: tuple[Verdict, ...] = ()
    files: str = ""


class Verified(Event):
    """The evaluator's verdict on a goal whose checks have passed."""

    type: Literal["verified"] = "verified"
    verdict: Verdict


class Confirmed(Event):
    """The commands of findings and proofs have run again. These `findings` are new or have changed."""

    type: Literal["confirmed"] = "confirmed"
    findings: tuple[Finding, ...] = ()
    lapsed: tuple[Requirement, ...] = ()


class HuntBegan(Event):
    """A round of hunting for faults in `snapshot`, with an evaluator for each slice. With none, there is no hunt."""

    type: Literal["hunt_began"] = "hunt_began"
    slices: tuple[Slice, ...] = ()
    milestones: tuple[str, ...] = ()
    snapshot: str | None = None


class Examined(Event):
    type: Literal["examined"] = "examined"
    report: Report


class HuntEnded(Event):
    """These `findings` are new or have changed. An `objection` is the evidence of any verdict against the work."""

    type: Literal["hunt_ended"] = "hunt_ended"
    findings: tuple[Finding, ...] = ()
    objection: str = ""


class SentBack(Event):
    """Findings, by id, go to their author, whose attempt goes on. `text` is what it is told."""

    type: Literal["sent_back"] = "sent_back"
    findings: tuple[str, ...]
    text: str


class FixPlanned(Event):
    """Findings in work that has no single author go to a new last child."""

    type: Literal["fix_planned"] = "fix_planned"
    findings: tuple[str, ...]
    subtask: SubtaskSpec


class ProofFilesSaved(Event):
    """What an evaluator wrote to its folder, by path from the workspace."""

    type: Literal["proof_files_saved"] = "proof_files_saved"
    files: dict[str, str]
    removed: tuple[str, ...] = ()


class HeldOutChecked(Event):
    type: Literal["held_out_checked"] = "held_out_checked"
    results: tuple[Requirement, ...]


class CheckTurned(Event):
    """A check that a person gave, and that passes now, fails on the files from before the work.

    `exits` are files in which the run added a way to end the process, without which a check fails.
    """

    type: Literal["check_turned"] = "check_turned"
    exits: tuple[str, ...] = ()


class VerificationRestarted(Event):
    """The files changed while the goal was verified, so what was found of it no longer counts."""

    type: Literal["verification_restarted"] = "verification_restarted"


class Copied(Event):
    """From now on it works in the copy of the workspace that has this name. `base` is a snapshot of what was copied."""

    type: Literal["copied"] = "copied"
    name: str
    base: str | None = None


class Merged(Event):
    """Its copy's changes are in the workspace."""

    type: Literal["merged"] = "merged"


class MergeRefused(Event):
    """Nothing of its copy was merged. A new attempt follows, in a new copy, with the changes that do not conflict."""

    type: Literal["merge_refused"] = "merge_refused"
    evidence: str


class Forked(Event):
    """Its attempt is made several times side by side, by one rival in each of these copies.

    `ids_taken` of its children's ids are not given out after this.
    """

    type: Literal["forked"] = "forked"
    names: tuple[str, ...]
    base: str | None = None
    ids_taken: int = 0


class RivalEnded(Event):
    """With no `failure`, it has passed the subtask's milestones."""

    type: Literal["rival_ended"] = "rival_ended"
    failure: str = ""


class Chosen(Event):
    """The rivals are dismissed. The subtask takes over the work of the `winner`, if any passed."""

    type: Literal["chosen"] = "chosen"
    winner: int | None
    reason: str


class AttemptFailed(Event):
    """Attempts are left, so the evidence goes back to the executor.

    A lone subtask that gave the final answer has one too if the goal fails, although it was done.
    """

    type: Literal["attempt_failed"] = "attempt_failed"
    evidence: str


class TaskDone(Event):
    type: Literal["task_done"] = "task_done"
    result: str


class TaskFailed(Event):
    type: Literal["task_failed"] = "task_failed"
    evidence: str


class ProtectionBroken(Event):
    """A step found a protected path changed. Once no other step is at work, its subtask and the run fail."""

    type: Literal["protection_broken"] = "protection_broken"
    evidence: str


class TaskSkipped(Event):
    """Something that it depends on was left failed."""

    type: Literal["task_skipped"] = "task_skipped"


class Reflected(Event):
    type: Literal["reflected"] = "reflected"
    lesson: str


class RefinementEnded(Event):
    """With `answered`, the person only asked a question, so later prompts leave it out."""

    type: Literal["refinement_ended"] = "refinement_ended"
    message: str = ""
    answered: bool = False


class RefinementRefused(Event):
    """A limit keeps PlanRefine from being called. A failed subtask is thereby left failed."""

    type: Literal["refinement_refused"] = "refinement_refused"
    reason: RefineReason
    message: str
    stuck: bool = False


class Blocked(Event):
    """A failed subtask waits for an answer, while the rest goes on."""

    type: Literal["blocked"] = "blocked"
    question: Question


class SkipAsked(Event):
    """A person wants it dropped, which happens once no step is in flight. `letter` is as in `Steered`."""

    type: Literal["skip_asked"] = "skip_asked"
    letter: int = 0


class Dropped(Event):
    """At a person's word it is no part of the goal any more, unless it is done. A run that had ended is open again."""

    type: Literal["dropped"] = "dropped"


class Unblocked(Event):
    """A person has answered what PlanRefine asked, so what had failed in this subtask is tried again."""

    type: Literal["unblocked"] = "unblocked"


class Steered(Event):
    """`letter` is its number in the inbox, if it came from there."""

    type: Literal["steered"] = "steered"
    text: str
    letter: int = 0


class Asked(Event):
    type: Literal["asked"] = "asked"
    question: Question


class Responded(Event):
    type: Literal["responded"] = "responded"
    question: str
    response: Response


class Reviewed(Event):
    """One round of a review is over."""

    type: Literal["reviewed"] = "reviewed"
    outcome: Literal["accepted", "changed", "undone", "refused"]
    error: str = ""


class Retried(Event):
    type: Literal["retried"] = "retried"
    note: str = ""


class SnapshotTaken(Event):
    """An empty `id` means that none could be taken. `then` says whose the changes after it are.

    With `unsure`, the user may have had a part in any of the changes before it.
    """

    type: Literal["snapshot_taken"] = "snapshot_taken"
    when: Literal["before", "after"]
    id: str
    then: Writer | None = None
    unsure: bool = False


class Checkpoint(Event):
    """A snapshot as the run stops work, as it or an undo starts on what it finds, or on each side of a tool.

    `then` says whose the changes after it are. Of the files changed before it, the user may have had a part in the
    `unsure` ones. It `saves` a file that snapshots left out until then.
    """

    type: Literal["checkpoint"] = "checkpoint"
    when: Literal["stop", "start", "step"]
    id: str
    then: Writer | None = None
    unsure: tuple[str, ...] = ()
    saves: str | None = None
    files: FileChanges | None = None


class UndoStarted(Event):
    """Stored before a file is touched. The snapshot `saved` is the way back, and `undone` subtasks lose their work."""

    type: Literal["undo_started"] = "undo_started"
    command: Literal["undo", "revert"]
    saved: str
    undone: tuple[str, ...] = ()


class UndoEnded(Event):
    """`id` is a snapshot of the workspace that it left, which lacks the work of the `undone` subtasks.

    It also lacks the changes that the snapshots of the events `taken_back` found.
    """

    type: Literal["undo_ended"] = "undo_ended"
    id: str
    undone: tuple[str, ...] = ()
    taken_back: tuple[int, ...] = ()


class Committed(Event):
    """The subtask's work is on the branch or, with `undoes`, has been taken off it."""

    type: Literal["committed"] = "committed"
    commit: str
    subject: str
    undoes: bool = False


class BranchMoved(Event):
    """Someone else has moved the branch to this commit, and the worktree has followed.

    `renamed` has the new ids of the run's commits that were rewritten.
    """

    type: Literal["branch_moved"] = "branch_moved"
    commit: str
    renamed: dict[str, str] = {}


class WorkSetAside(Event):
    """The workspace has none of its unverified work any more. A `ref` keeps that, and `note` tells models so."""

    type: Literal["work_set_aside"] = "work_set_aside"
    ref: str = ""
    note: str = ""


class Ticked(Event):
    """The task list has been told that this item is done or, if not `ticked`, that it is open again."""

    type: Literal["ticked"] = "ticked"
    ticked: bool = True


class WorkspaceMoved(Event):
    type: Literal["workspace_moved"] = "workspace_moved"
    workspace: str


def snapshots_in(event: Event) -> list[str]:
    """The ids of the snapshots that an event names."""
    texts = (value for name, value in event if isinstance(value, str) and name != "commit")
    return [value for value in texts if re.fullmatch("[0-9a-f]{40}", value)]


EVENT_TYPES: dict[str, type[Event]] = {kind.model_fields["type"].default: kind for kind in Event.__subclasses__()}
