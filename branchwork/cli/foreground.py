"""Driving a run in the foreground: its display, the person at the terminal, Ctrl-C, and the last words."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import redirect_stdout, suppress
from typing import Any

from branchwork.cli import exit_codes, output
from branchwork.cli.options import Shared
from branchwork.cli.person.interrupt import interrupt_menu
from branchwork.cli.person.terminal import TerminalHuman
from branchwork.cli.progress import Progress, progress_for_stderr
from branchwork.cli.signals import on_signals
from branchwork.cli.views.ending import ending, warning_line
from branchwork.cli.views.findings import finding_lines
from branchwork.cli.views.marks import marks_for
from branchwork.cli.views.screen import screen_of
from branchwork.data_structure.questions import Question, Response
from branchwork.data_structure.result import Result, result_of
from branchwork.errors import BranchworkError
from branchwork.journal import undo
from branchwork.report.findings import findings_markdown
from branchwork.workflow.options import Options

Work = Callable[[Options], Coroutine[Any, Any, Result]]


def drive(shared: Shared, work: Work, only_follows: bool = False, markdown: bool = False) -> int:
    """Take a run to its end or a pause, say how it went, and give the exit code.

    With `only_follows`, another process drives it, so a signal ends this one alone.
    """
    # What a plugin prints must not mix with the answer.
    with redirect_stdout(sys.stderr):
        progress = progress_for_stderr()
        result = asyncio.run(_Foreground(shared, progress, only_follows).drive(work))
    if result is None:
        output.note("Interrupted before any work began.")
        return exit_codes.INTERRUPTED
    if result.status == "running":
        output.styled(sys.stderr, [warning_line(each) for each in result.warnings if each not in progress.warned])
        output.note(f"Run {result.run_id} goes on in the background. To follow it: branchwork attach {result.run_id}")
        if only_follows:
            return exit_codes.INTERRUPTED
        if shared.json:
            output.out_json(result.model_dump(mode="json"))
        else:
            output.out(result.run_id)
        return exit_codes.DONE
    output.note("")
    screen = screen_of(sys.stderr)
    # The ending comes last, so that no answer, however long, pushes the status off the screen.
    if shared.json:
        output.out_json(result.model_dump(mode="json"))
    elif markdown:
        output.out(findings_markdown(result))
    elif result.reviewed and not result.answer:
        output.styled(sys.stdout, finding_lines(result, marks_for(sys.stdout)))
        output.note("")
    elif result.status in ("done", "unverified") and result.answer:
        if result.status == "unverified":
            output.note("This answer is unverified:")
        output.out(result.answer.rstrip("\n"))
        output.note("")
        screen = screen.below(result.answer) if output.is_terminal(sys.stdout) else screen
    last_words = ending(result, marks_for(sys.stderr), screen, _diff(shared, result), progress.warned_at_start)
    output.styled(sys.stderr, last_words)
    return exit_codes.OF_STATUS[result.status]


def _diff(shared: Shared, result: Result) -> undo.ChangedLines:
    """Without it the files are still listed, so nothing that goes wrong here may cost the answer."""
    if result.files:
        with suppress(BranchworkError, KeyboardInterrupt), shared.records() as records:
            return undo.file_diffs(records.home, records.state(result.run_id))
    return undo.ChangedLines()


class _Foreground:
    """It is also the run's `Human`, so that a question and the Ctrl-C menu never read the keyboard at once."""

    _run: asyncio.Task[Result]

    def __init__(self, shared: Shared, progress: Progress, only_follows: bool) -> None:
        self._shared, self._only_follows = shared, only_follows
        self._progress = progress
        self._person = TerminalHuman(self._progress.quiet)
        self._attended = output.is_attended()
        self._menu: asyncio.Task[None] | None = None
        self._asking = False

    async def drive(self, work: Work) -> Result | None:
        """None if it was interrupted before the run had started."""
        progress = self._progress
        human = self if self._attended else None
        options = Options(
            human=human,
            on_event=progress.on_event,
            on_text=progress.on_text,
            on_output=progress.on_text,
            notify=progress.notify,
            gate=self._menu_closed,
        )
        self._run = asyncio.create_task(work(options))
        animation = asyncio.create_task(progress.animate())
        with on_signals(self._on_signal):
            try:
                await asyncio.wait([self._run])
            finally:
                animation.cancel()
                if self._menu:
                    self._menu.cancel()
                    await self._menu_closed()
                progress.close(driven=self._is_driven())
        if self._run.cancelled():
            return result_of(progress.state, driven=self._only_follows) if progress.state else None
        if self._run.exception() and progress.state and not (progress.state.ended or self._only_follows):
            output.note(f"The run stopped on the error below. To go on: branchwork resume {progress.state.id}")
        return self._run.result()

    def _is_driven(self) -> bool:
        if not self._run.done() or self._run.cancelled() or self._run.exception():
            return self._only_follows
        return self._run.result().status != "interrupted"

    async def respond(self, question: Question, run: Result) -> Response | None:
        await self._menu_closed()
        self._asking = True
        try:
            return await self._person.respond(question, run)
        finally:
            self._asking = False

    async def _menu_closed(self) -> None:
        while self._menu and not self._menu.done():
            await asyncio.wait([self._menu])

    def _on_signal(self, number: int) -> None:
        state = self._progress.state
        busy = self._asking or (self._menu and not self._menu.done()) or self._run.cancelling()
        if number == signal.SIGINT and self._attended and state and not (state.ended or busy or self._only_follows):
            self._menu = asyncio.create_task(self._offer_menu(state.id))
        else:
            self._run.cancel()

    async def _offer_menu(self, run: str) -> None:
        with self._progress.quiet():
            choice = await interrupt_menu()
        if choice is False:
            self._run.cancel()
        elif choice:
            try:
                with self._shared.records() as records:
                    records.steer(run, choice)
            except BranchworkError as error:
                self._progress.notify(f"The plan was not changed: {error}")
