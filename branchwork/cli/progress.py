"""Showing a run as it goes, on stderr: a live tree on a terminal, and a transcript anywhere else."""

import asyncio
import sys
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rich.live import Live
from rich.text import Text

from branchwork.cli import output
from branchwork.cli.signals import T, until_stopped
from branchwork.cli.views.activity import INDENT, Activity, label
from branchwork.cli.views.ending import warning_line
from branchwork.cli.views.marks import duration, line, marks_for, spending, text
from branchwork.cli.views.transcript import Transcript
from branchwork.cli.views.tree import tree_lines
from branchwork.data_structure.messages import Usage
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.report.checks_under_way import checks_under_way
from branchwork.report.wording import words_for
from branchwork.workflow.options import Options

# The embedded model needs the processor more than the display does.
_REDRAW_SECONDS = 0.5
_LONG_CHECK_SECONDS = 5
_LONGEST_SILENCE = 300
_COMING_LINES = 3
_COMING_CHARACTERS = 2_000


def progress_for_stderr() -> "Progress":
    animated = output.is_terminal(sys.stderr) and output.console(sys.stderr).is_interactive
    return LiveTree() if animated else Progress()


class Progress:
    """Plain lines. `state` is None until the run has started, and `warned` are the warnings that were shown.

    Those in `warned_at_start` came before any work, so the ending only points to them.
    """

    def __init__(self) -> None:
        self.state: RunState | None = None
        self.warned: set[str] = set()
        self.warned_at_start: set[str] = set()
        self._transcript = Transcript()
        self._waiting: list[Text] = []
        self._hushed = 0

    def on_event(self, event: ev.Event, state: RunState) -> None:
        self.state = state
        self._show([*map(text, self._transcript.lines(event, state)), *self._new_warnings()])

    def on_text(self, task: str, words: str) -> None:
        """A transcript has whole replies and outputs only."""

    def notify(self, words: str) -> None:
        self._show([text(words)])

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """Leave the terminal to a prompt. Lines that come meanwhile are kept for afterwards."""
        self._erase()
        self._show(self._new_warnings())
        self._hushed += 1
        try:
            yield
        finally:
            self._hushed -= 1
            if not self._hushed:
                self._flush()

    async def animate(self) -> None:
        """Runs beside the run, until it is cancelled. A long check has a line, and more at longer and longer gaps."""
        seq, since, due = 0, 0.0, 0.0
        while True:
            await asyncio.sleep(_REDRAW_SECONDS)
            if not self.state:
                continue
            if self.state.seq != seq:
                seq, since, due = self.state.seq, time.monotonic(), _LONG_CHECK_SECONDS
            elif (waited := time.monotonic() - since) >= due:
                due = waited + min(3 * waited, _LONGEST_SILENCE)
                checks = checks_under_way(self.state).items()
                self._show([text(f"{label(task)} Still {line(words)} ({duration(waited)})") for task, words in checks])

    def close(self, driven: bool) -> None:
        """A run that is no longer `driven`, and has neither ended nor paused, was interrupted."""
        self._flush()

    def _erase(self) -> None:
        """Lines stay where they are."""

    def _new_warnings(self) -> list[Text]:
        """Those that come with the run's end are left for the ending."""
        if not self.state or self.state.tree.root.status == "done":
            return []
        new = [each for each in self.state.warnings if each not in self.warned]
        self.warned.update(new)
        if not self.state.usage.calls:
            self.warned_at_start.update(new)
        return [*map(warning_line, new)]

    def _show(self, lines: list[Text]) -> None:
        self._waiting += lines
        if not self._hushed:
            self._flush()

    def _flush(self) -> None:
        lines, self._waiting = self._waiting, []
        if lines:
            output.styled(sys.stderr, lines)


def drafted(work: Callable[[Options], Coroutine[Any, Any, T]]) -> T:
    """For `plan` and `refine`, whose result is the plan itself: say only what it would not show."""
    usage = Usage()

    def on_event(event: ev.Event, state: RunState) -> None:
        nonlocal usage
        usage, words = state.usage, words_for(event)
        if words.tone == "bad" or isinstance(event, ev.Began | ev.RefinementEnded):
            output.note(line(str(words), 1_000))

    result = until_stopped(work(Options(on_event=on_event, notify=output.note)))
    output.note(f"Usage: {spending(usage)}")
    return result


class LiveTree(Progress):
    """Nothing is drawn before the first event, so a download's progress has the terminal to itself."""

    def __init__(self) -> None:
        super().__init__()
        self._console = output.console(sys.stderr)
        self._marks = marks_for(sys.stderr)
        self._activity = Activity()
        self._live: Live | None = None
        self._drawn: object = None
        self._coming: dict[str, str] = {}

    def on_event(self, event: ev.Event, state: RunState) -> None:
        self.state = state
        self._show(
            [self._cut(row) if row.no_wrap else self._wrapped(row) for row in self._activity.lines(event, state)]
        )

    def on_text(self, task: str, words: str) -> None:
        self._coming[task] = words[-_COMING_CHARACTERS:]
        if not words:
            del self._coming[task]

    async def animate(self) -> None:
        while True:
            await asyncio.sleep(_REDRAW_SECONDS)
            if self.state and not self._hushed:
                with suppress(OSError):  # The run outlives its terminal.
                    self._draw(self.state)

    def close(self, driven: bool) -> None:
        self._erase()
        self._flush()
        if self.state:
            output.styled(sys.stderr, [Text(), *self._lines(self.state, self._console.height, driven=driven)])

    def _show(self, lines: list[Text]) -> None:
        if self._live:
            self._waiting += lines  # For the next redraw, since printing above the tree draws it again.
        else:
            super()._show(lines)

    def _draw(self, state: RunState) -> None:
        idle = max(0.0, time.time() - state.time) if state.status == "running" and not state.waits_for_person else 0.0
        size = self._console.size
        self._waiting += self._new_warnings()
        moment = (state.seq, int(state.seconds + idle), size, *self._coming.values())
        if self._live and moment == self._drawn and not self._waiting:
            return
        self._drawn = moment
        coming = self._last_words()[: size.height // 4]
        # The tree leaves a third of the screen to what has scrolled by.
        tree = self._lines(state, max(1, size.height * 2 // 3 - len(coming)), idle)
        picture = Text("\n").join([*coming, Text(), *tree])
        if self._live is None:
            self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
        notices, self._waiting = self._waiting, []
        self._live.update(picture, refresh=True)  # Printing alone would draw the last picture again.
        if notices:
            self._console.print(Text("\n").join(notices), soft_wrap=True)

    def _last_words(self) -> list[Text]:
        """The end of each reply or output that is coming."""
        lines = []
        for task, words in self._coming.items():
            margin = f"{label(task)} "
            wrapped = text(words.strip()).wrap(self._console, max(1, self._console.width - len(margin)))
            lines += [Text(margin + each.plain, "dim") for each in wrapped[-_COMING_LINES:]]
        return lines

    def _lines(self, state: RunState, height: int, idle: float = 0.0, driven: bool = True) -> list[Text]:
        return [*map(self._cut, tree_lines(state, self._marks, height, idle, driven))]

    def _wrapped(self, words: Text) -> Text:
        """Further lines are indented, so that none can pass for a line of ours."""
        return Text(f"\n{INDENT}").join(words.wrap(self._console, max(1, self._console.width - len(INDENT))))

    def _cut(self, row: Text) -> Text:
        row.truncate(self._console.width, overflow="crop" if self._console.options.ascii_only else "ellipsis")
        return row

    def _erase(self) -> None:
        live, self._live = self._live, None
        if live:
            with suppress(OSError):
                live.update("")  # Stopping draws once more.
                live.stop()
