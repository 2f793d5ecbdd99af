"""The `Human` of the command line."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from branchwork.cli.person.keyboard import discard_typed, read_line, say
from branchwork.cli.person.plan_view import line, walk
from branchwork.cli.person.reviewer import Reviewer
from branchwork.data_structure.questions import DROP, Question, Response
from branchwork.data_structure.result import Result
from branchwork.report.wording import title

_QUOTE = "  "


class TerminalHuman:
    """Puts a run's questions to whoever is at the terminal. Inside `quiet()`, nothing else draws on it.

    Use one for the whole run: it remembers the plan that it last showed.
    """

    def __init__(self, quiet: Callable[[], AbstractContextManager[object]]) -> None:
        self._quiet = quiet
        self._reviewer = Reviewer()

    async def respond(self, question: Question, run: Result) -> Response | None:
        with self._quiet():
            try:
                if question.kind == "review":
                    return await self._reviewer.review(question, run)
                asker = next((title(task) for task in walk(run.tasks) if task.id == question.task), "The run")
                if question.kind == "ask":
                    return await _answer(asker, question.text)
                lead = "The work conflicts with a check:" if question.id.startswith(DROP) else f"{asker} wants to run:"
                return await _approve(lead, question.text)
            except EOFError:
                return None


async def _answer(asker: str, text: str) -> Response:
    say(line("", f"{asker} asks:", "bold"))
    say(line(_QUOTE, text))
    while not (answer := await read_line("answer> ", deliberate=True)):
        say("Type an answer, or press Ctrl-D to pause the run.", "yellow")
    return Response(action="reply", text=answer)


async def _approve(lead: str, call: str) -> Response | None:
    discard_typed()  # A yes that was typed before the call was shown is not a yes to it.
    say(line("", lead, "bold"))
    say(line(_QUOTE, call))
    answer = await read_line("Allow it? [y/N, or no and a reason] ")
    if answer.casefold() in ("y", "yes"):
        return Response(action="accept")
    if answer.casefold() in ("leave", "quit"):
        return None
    # Only a plain yes approves: "yes, but in another folder" is a reason to refuse this call.
    first, _, rest = answer.partition(" ")
    return Response(action="reject", text=rest.strip() if first.casefold().rstrip(",.:;") in ("n", "no") else answer)
