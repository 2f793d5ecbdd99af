"""What a run's final state has forgotten: when each subtask was at work, its calls and failures, and plan changes."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from branchwork.data_structure.conversation import call_text
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import apply, fold
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import clip, command_line, visible
from branchwork.report.changes import Change, edit_changes, person_change

CALLS_KEPT = 30
_FAILURES_KEPT = 10
_CALL_TEXT = 600
_FAILURE_TEXT = 2_000
_PHASES = {
    "plan": "plan",
    "reflect": "plan",
    "refine": "plan",
    "execute": "work",
    "answer": "work",
    "judge": "check",
    "choose": "check",
}
_ENDS_A_PHASE = (ev.Checked, ev.TaskDone, ev.Reflected, ev.RefinementEnded, ev.PlanningFailed, ev.Chosen)


@dataclass
class Phase:
    """A stretch of `plan`, `work`, `check` or `failed` work, on the run's own clock, which stops while it is paused."""

    kind: str
    start: float
    end: float | None = None


@dataclass(frozen=True)
class ToolCall:
    """`outcome` is `ok`, `failed`, or `unfinished` if no result was stored."""

    summary: str
    request: str
    output: str
    outcome: str


@dataclass
class TaskHistory:
    """Only the last calls and failures are kept."""

    phases: list[Phase] = field(default_factory=list)
    calls: deque[ToolCall] = field(default_factory=lambda: deque(maxlen=CALLS_KEPT))
    call_count: int = 0
    failures: deque[tuple[int, str]] = field(default_factory=lambda: deque(maxlen=_FAILURES_KEPT))
    corrected: bool = False


class History:
    def __init__(self, run_id: str, events: Iterable[ev.Event]) -> None:
        self.tasks: defaultdict[str, TaskHistory] = defaultdict(TaskHistory)
        self.changes: list[Change] = []
        self.models: dict[str, None] = {}
        self._open: dict[str, Phase] = {}
        remaining = iter(events)
        state = fold(run_id, [next(remaining)])
        for event in remaining:
            self._before(state, event)
            apply(state, event)
            self._after(state, event)
        for task in list(self._open):
            self._close(task, state.seconds)

    def _before(self, state: RunState, event: ev.Event) -> None:
        match event:
            case ev.PlanEdited():
                for change in edit_changes(state, event):
                    self.changes.append(change)
                    self.tasks[change.task].corrected |= change.corrects_check
            case ev.Replied() if event.reply.model:
                self.models[event.reply.model] = None
            case ev.CallStarted(stage="execute") if not state.conversation(event, "execute").call_started:
                self._call(state, event, "", "unfinished")
            case ev.CallFinished(stage="execute"):
                if state.conversation(event, "execute").call_started:
                    self.tasks[event.task].calls.pop()
                    self.tasks[event.task].call_count -= 1
                self._call(state, event, event.output, "ok" if event.ok else "failed")
            case _ if said := person_change(state, event):
                self.changes.append(said)

    def _after(self, state: RunState, event: ev.Event) -> None:
        task, now = event.task, state.seconds
        match event:
            case ev.Began():
                self._begin(task, _PHASES[event.stage], now)
            case ev.Submitted():
                self._begin(task, "check", now)
            case ev.AttemptFailed() | ev.TaskFailed():
                self._close(task, now)
                own = self.tasks[task]
                own.failures.append((state.tree[task].attempts, clip(event.evidence, _FAILURE_TEXT)))
                last = next((phase for phase in reversed(own.phases) if phase.kind != "check"), None)
                if last and last.kind == "work":
                    last.kind = "failed"
            case ev.PlanEdited() | ev.TaskSkipped():
                for stopped in self._open.keys() - state.actions.keys():
                    self._close(stopped, now)
            case _ if isinstance(event, _ENDS_A_PHASE):
                self._close(task, now)

    def _call(self, state: RunState, event: ev.Event, output: str, outcome: str) -> None:
        if call := state.conversation(event, "execute").call:
            text, own = visible(call_text(call)), self.tasks[event.task]
            summary = command_line(text[:200], 110)
            own.calls.append(ToolCall(summary, clip(text, _CALL_TEXT), clip(output, _CALL_TEXT), outcome))
            own.call_count += 1

    def _begin(self, task: str, kind: str, now: float) -> None:
        self._close(task, now)
        self._open[task] = Phase(kind, now)
        self.tasks[task].phases.append(self._open[task])

    def _close(self, task: str, now: float) -> None:
        if phase := self._open.pop(task, None):
            phase.end = now
