"""Who changed the workspace when, read from a run's snapshots. Each one accounts for the changes since the last."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT

Maker = Literal["run", "user", "unknown", "undo"]
"""It is `unknown` where the run and the user may both have had a part: after a kill, or beside a background command."""

Undone = Literal["partly", "wholly"]

_UNDO_OR_RESUME = (ev.UndoStarted, ev.UndoEnded, ev.RunResumed)


class Span(NamedTuple):
    """`seq` is the event that took `after`. The user may have had a part in the `unsure` files."""

    before: str
    after: str
    by: Maker
    task: str
    seq: int
    unsure: tuple[str, ...] = ()

    def is_work_of(self, tasks: Collection[str]) -> bool:
        return self.by in ("run", "unknown") and self.task in tasks


class Lack(NamedTuple):
    """What is missing from the workspace: the work of `tasks`, since the run was last at work, and `spans` by seq."""

    tasks: frozenset[str] = frozenset()
    spans: frozenset[int] = frozenset()


class Attribution:
    """`latest` is the last snapshot, and `undone` is what has been taken back.

    `in_hand` says that the run has not let go of the workspace since then.
    """

    def __init__(self, state: RunState, *more: ev.Event, first: int = 0) -> None:
        """`more` are events that are not on record yet. It reads the run's trail from its `first` event on."""
        self._state = state
        self.spans: list[Span] = []
        self.latest: str | None = None
        self.undone = Lack()
        self.in_hand = True
        self._maker: Maker = "run"
        self._seen: dict[str, tuple[int, Lack]] = {}
        for event in (*state.file_events[first:], *(event.model_copy(update={"seq": state.seq + 1}) for event in more)):
            self._add(event)

    def _add(self, event: ev.Event) -> None:
        then = event.then if isinstance(event, ev.SnapshotTaken | ev.Checkpoint | ev.RunResumed) else None
        match event:
            case ev.SnapshotTaken(id=id) if id:
                by = "unknown" if event.unsure else self._maker
                self._reach(id, by, event.task if event.when == "after" else ROOT, event.seq)
            case ev.Checkpoint(when="step", id=id) if id:
                self._reach(id, self._maker, event.task, event.seq, event.unsure)
            case ev.Checkpoint(when="stop"):
                self._reach(event.id, self._maker, event.task, event.seq)
                self._maker, self.in_hand = "user", False
            case ev.Checkpoint(when="start"):
                self._reach(event.id, "user" if self._maker == "user" else "unknown", event.task, event.seq)
                self._maker, self.in_hand = "user", True
            case ev.Interrupted() if self._maker != "user":
                self._maker = "unknown"
            case ev.RunResumed():
                self._maker, self.in_hand, self.undone = "user", True, Lack(spans=self.undone.spans)
            case ev.RunEnded() if event.files is not None:
                self._maker, self.in_hand = "user", False
            case ev.UndoStarted():
                self._reach(event.saved, "user", ROOT, event.seq)
                self._maker, self.in_hand = "user", False
                self.undone = self.undone._replace(tasks=self.undone.tasks.union(event.undone))
            case ev.UndoEnded():
                self.undone = Lack(frozenset(event.undone), frozenset(event.taken_back))
                self._reach(event.id, "undo", ROOT, event.seq)
        self._maker = then or self._maker

    def _reach(self, id: str, by: Maker, task: str, seq: int, unsure: tuple[str, ...] = ()) -> None:
        if self.latest and (id != self.latest or unsure):
            self.spans.append(Span(self.latest, id, by, task, seq, unsure))
        self.latest, self._seen[id] = id, (seq, self.undone)

    def of(self, tasks: Collection[str]) -> list[tuple[str, str]]:
        """The snapshots around each stretch of these subtasks' work."""
        return joined(span for span in self.spans if span.is_work_of(tasks))

    @property
    def standing(self) -> list[Span]:
        """The changes that have not been taken back."""
        return [span for span in self.spans if span.seq not in self.undone.spans]

    def knows(self, snapshot: str) -> bool:
        return snapshot in self._seen

    def saved_after(self, snapshot: str) -> list[tuple[str, str]]:
        """The files that were saved later, just before a tool replaced them, each with its snapshot."""
        seq, _ = self._seen.get(snapshot, (0, None))
        later = (event for event in self._state.file_events if isinstance(event, ev.Checkpoint) and event.seq > seq)
        return [(event.saves, event.id) for event in later if event.saves]

    def lacking_in(self, snapshot: str) -> Lack:
        """One that it does not know may lack anything."""
        seq, undone = self._seen.get(snapshot, (0, Lack()))
        ended = {
            event.task for event in self._state.file_events if isinstance(event, ev.SnapshotTaken) and event.seq > seq
        }
        later = [span for span in self.spans if span.seq > seq]
        tasks = with_work(self._state, ended.union(span.task for span in later))
        return Lack(undone.tasks | tasks, undone.spans.union(span.seq for span in later))


def taken_out(state: RunState) -> tuple[Undone | None, frozenset[str]]:
    """How much of its work, and whose, undo or revert has taken out since the run was last at work."""
    marks = (each for each in reversed(state.file_events) if isinstance(each, _UNDO_OR_RESUME))
    if isinstance(last := next(marks, None), ev.RunResumed | None):
        return None, frozenset()
    attribution = Attribution(state)
    tasks, work = attribution.undone.tasks, [span for span in attribution.spans if span.by in ("run", "unknown")]
    if isinstance(last, ev.UndoStarted):
        return "partly", tasks
    if work and all(span.seq in attribution.undone.spans for span in work):
        return "wholly", tasks
    return "partly" if tasks else None, tasks


def latest(state: RunState) -> str | None:
    """As `Attribution.latest`, without reading all of the attribution."""
    return next(filter(None, (getattr(event, "id", None) for event in reversed(state.file_events))), None)


def work_between(state: RunState, before: str, now: str) -> list[tuple[str, str]]:
    """The stretches from one snapshot to the present one, without those in which only the user could write."""
    for place in reversed(range(len(state.file_events))):
        event = state.file_events[place]
        if isinstance(event, ev.SnapshotTaken) and event.when == "before" and event.id == before:
            attribution = Attribution(state, ev.SnapshotTaken(when="after", id=now), first=place)
            return joined(span for span in attribution.spans if span.by != "user")
    return [(before, now)]


def below(state: RunState, task: str) -> set[str]:
    return {each.id for each in state.tree.walk(state.tree[task])}


def task_at_work(state: RunState) -> str:
    """The subtask that is being worked on, or the goal if there is not just one."""
    doing = [task.id for task in state.tree.walk() if task.status == "doing"]
    return doing[0] if len(doing) == 1 else ROOT


def found(state: RunState, id: str) -> ev.Checkpoint:
    """The event for a snapshot of the workspace as someone finds it, when the run is not at work."""
    return ev.Checkpoint(task=task_at_work(state), when="start", id=id)


def with_work(state: RunState, tasks: Iterable[str]) -> set[str]:
    """Those of them that were executed, and may have changed files."""
    executed = (
        id for id in tasks if id in state.tree.tasks and state.tree[id].attempts and not state.tree[id].children
    )
    return {id for id in executed if state.snapshots_before.get(id) != state.snapshots_after.get(id)}


def joined(spans: Iterable[Span]) -> list[tuple[str, str]]:
    """The snapshots around each stretch of spans that follow one another."""
    stretches: list[tuple[str, str]] = []
    for span in spans:
        before = stretches.pop()[0] if stretches and stretches[-1][1] == span.before else span.before
        stretches.append((before, span.after))
    return [(before, after) for before, after in stretches if before != after]
