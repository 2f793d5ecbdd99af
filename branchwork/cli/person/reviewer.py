"""The review prompt: show the plan or what has changed in it, and turn what the person types into a response."""

import re
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from branchwork.cli.person.direct_edits import COMMAND, direct_edit
from branchwork.cli.person.editor import Editor
from branchwork.cli.person.keyboard import read_line, say
from branchwork.cli.person.plan_view import INDENT, line, plan_view
from branchwork.cli.person.tree_diff import tree_diff
from branchwork.cli.views.assumptions import assumption_lines
from branchwork.data_structure.notes import Assumption
from branchwork.data_structure.questions import Question, Response, Revision
from branchwork.data_structure.result import Result, TaskResult, walk
from branchwork.data_structure.text import visible
from branchwork.errors import UsageError
from branchwork.report.wording import edit_words, title

_HINT = "Press Enter to accept the plan, say what should change, or type help."
_ASSUMPTIONS_HINT = "Type assumptions to confirm or correct them one by one."
_CONFIRM = re.compile(r"confirm(?:[ ,]+(?:all|A\d+))+", re.IGNORECASE)
_CORRECT = re.compile(r"correct +(A\d+)\b[ :,]*(.*)", re.IGNORECASE | re.DOTALL)
_LEAVE = ("leave", "quit", "q", "exit")
_HELP = """\
  Enter, accept, y   go on with this plan
  any other words    feedback or a question: the planner changes the plan, or answers
  edit               change the plan in $VISUAL or $EDITOR
  split ID           give a subtask subtasks of its own
  add ID             put a new subtask after that one (0: at the end)
  modify ID          change its name, goal or milestones
  move ID POSITION   move it among its siblings, counted from 1
  delete ID          drop it
  assumptions        go through the open assumptions one by one
  confirm A1 A2      these assumptions are right (or: confirm all)
  correct A1 WORDS   that one is wrong, and this is right
  undo               take back the last change
  show               show the whole plan
  leave, quit        pause the run; `branchwork resume` comes back here"""


class Reviewer:
    """Remembers, from one round to the next, the plan that the person saw and what they said to it."""

    def __init__(self) -> None:
        self._seen: tuple[TaskResult, ...] | None = None
        self._said: Response | None = None
        self._editor = Editor()
        self._history: list[str] = []
        self._assumptions: tuple[Assumption, ...] = ()
        self._to_go_through: list[str] = []

    async def review(self, question: Question, run: Result) -> Response | None:
        said, self._said = self._said, None
        self._show(run, said, question)
        self._seen, self._assumptions = run.tasks, run.assumption_details
        reworked = None
        try:
            reworked = await self._editor.follow_up(run, refused=bool(question.error))
        except UsageError as error:
            _refuse(error)
        self._said = reworked or await self._listen(run)
        return self._said

    def _show(self, run: Result, said: Response | None, question: Question) -> None:
        say()
        error = question.error
        afresh = said is None or said.action == "accept"
        if afresh:
            say(plan_view(run), end="\n\n" if question.revisions else "\n")
        for revision in question.revisions:
            for each in _revision_lines(revision, run, just_typed=not afresh, with_edits=self._seen is None):
                say(each)
        answered = any(revision.answered for revision in question.revisions)
        if self._seen is not None and (changes := tree_diff(self._seen, run.tasks)):
            say("Changes to the plan:", "bold")
            say(changes)
        elif said and said.action == "reply" and not error and not answered:
            say("Your feedback changed nothing in the plan. Say it another way, or change the plan yourself.", "yellow")
        elif not afresh and not error and not (said and said.action == "confirm"):
            say("The plan is unchanged.")
        _show_assumptions([each for each in run.assumption_details if afresh or each not in self._assumptions])
        if error:
            _refuse(error)

    async def _listen(self, run: Result) -> Response | None:
        if response := await self._go_through(run):
            return response
        say(f"{_HINT} {_ASSUMPTIONS_HINT}" if _unsettled(run) else _HINT, "dim")
        while True:
            text = await read_line("review> ", deliberate=True, history=self._history)
            if text.casefold() in _LEAVE:
                return None
            try:
                if response := await self._obey(text, run):
                    return response
            except UsageError as error:
                _refuse(error)

    async def _obey(self, text: str, run: Result) -> Response | None:
        """None if there is nothing to tell the run yet."""
        match text.casefold():
            case "" | "accept" | "y" | "yes" | "ok":
                return Response(action="accept")
            case "undo":
                return Response(action="undo")
            case "edit":
                return await self._editor.edit(run)
            case "show":
                say(plan_view(run))
                _show_assumptions(run.assumption_details)
            case "assumptions":
                self._to_go_through = _unsettled(run)
                if not self._to_go_through:
                    say("No assumption is open.")
                return await self._go_through(run)
            case _ if _CONFIRM.fullmatch(text):
                names = re.findall(r"A\d+", text.upper()) + (_unsettled(run) if "all" in text.casefold() else [])
                return Response(action="confirm", assumptions=tuple(names))
            case _ if wrong := _CORRECT.fullmatch(text):
                return Response(action="correct", assumptions=(wrong[1].upper(),), text=wrong[2])
            case "help" | "?":
                say(_HELP)
            case "n" | "no":
                say("Say what should change, or type leave.")
            case _ if command := COMMAND.fullmatch(text):
                if edit := await direct_edit(command, run):
                    return Response(action="edit", edits=(edit,))
                say("The plan is unchanged.")
            case _:
                return Response(action="reply", text=text)
        return None

    async def _go_through(self, run: Result) -> Response | None:
        """Each answer is a round of its own, so it is stored at once, and undo takes back just that one."""
        while waiting := [name for name in self._to_go_through if name in _unsettled(run)]:
            name, *self._to_go_through = waiting
            assumption = next(each for each in run.assumption_details if each.id == name)
            say(line("", f"{name} {assumption.text}", "bold"))
            text = await read_line("Right? [Enter for yes, what is right instead, skip or stop] ", deliberate=True)
            match text.casefold():
                case "" | "y" | "yes" | "ok":
                    return Response(action="confirm", assumptions=(name,))
                case "n" | "no":
                    say("Say what is right instead.")
                    self._to_go_through = waiting
                case "skip":
                    pass
                case word if word in ("stop", "undo", *_LEAVE):
                    self._to_go_through = []
                    return Response(action="undo") if word == "undo" else None
                case _:
                    return Response(action="correct", assumptions=(name,), text=text)
        return None


def _unsettled(run: Result) -> list[str]:
    return [each.id for each in run.assumption_details if each.status == "assumed"]


def _show_assumptions(assumptions: Sequence[Assumption]) -> None:
    for each in assumption_lines(assumptions):
        say(each)


def _refuse(why: object) -> None:
    say(line("", f"Refused: {why}", "red"))


def _revision_lines(revision: Revision, run: Result, just_typed: bool, with_edits: bool) -> Iterator[Text]:
    """Feedback that was `just_typed` is still on the screen. `with_edits` is for when no diff can follow."""
    name = next((f"Subtask {title(task)}" for task in walk(run.tasks) if task.id == revision.task), "The goal")
    match revision.reason:
        case "failure":
            yield line("", f"{name} failed, so the plan is back for your review:", "bold red")
            yield from _quoted(revision.cause)
        case "replan":
            yield line("", f"{name} asked for the rest of the plan to be reconsidered.", "bold")
        case "person" if not just_typed:
            yield line("", "You said:", "bold")
            yield from _quoted(revision.cause)
    if revision.reply:
        yield line("", f"The planner {'answers' if revision.answered else 'says'}:", "bold")
        yield from _quoted(revision.reply)
    if with_edits:
        yield from (line("", f"The planner {edit_words(edit)}") for edit in revision.edits)


def _quoted(words: str) -> Iterator[Text]:
    screen, margin = Console(stderr=True), f"{INDENT}| "
    return (Text(margin) + each for each in Text(visible(words)).wrap(screen, max(1, screen.width - len(margin))))
