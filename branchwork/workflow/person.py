"""Putting a question to a person. It is an event, so it outlives the process, and any process can answer it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager

from branchwork.data_structure.plan import MAX_TEXT
from branchwork.data_structure.questions import BLOCKED, DROP, SEE_THE_MESSAGE, Question, Response, Unanswered
from branchwork.data_structure.result import Result, result_of
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import clip, one_line
from branchwork.errors import UsageError
from branchwork.journal.log import Log
from branchwork.workflow.options import Human
from branchwork.workflow.schedule import goes_on_without

_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 120
"""How long a worker's question holds up the other items of a task list, for a person who may have left."""


class Person:
    """Each wait is made inside `waiting`, since the person may change files meanwhile."""

    def __init__(self, log: Log, human: Human | None, waiting: Callable[[], AbstractAsyncContextManager[None]]) -> None:
        self._log, self._state, self._human, self._waiting = log, log.state, human, waiting
        self._one_question = asyncio.Lock()

    async def ask(self, question: Question) -> Response:
        """The response, from the run's own `Human` or from its inbox. With nobody to ask, the run pauses."""
        if question.id not in self._state.responses:
            self._log.record(ev.Asked(task=question.task, question=question))
            async with self._waiting():
                response = self._from_elsewhere(question) or await self._wait(question)
            if response is None:
                raise Unanswered(question, _waiting_for(question))
            response = response.model_copy(update={"text": clip(response.text, MAX_TEXT)})
            self._log.record(ev.Responded(task=question.task, question=question.id, response=response))
        return self._state.responses[question.id]

    async def ask_for_blocked(self) -> None:
        """Nothing else can move. All the questions are put in one sitting, and one answer is enough to go on."""
        waiting = dict(self._state.blocked)
        try:
            for task, question in waiting.items():
                if task in self._state.blocked:
                    await self.ask(question)
        except Unanswered as unanswered:
            if len(self._state.blocked) == len(waiting):
                raise Unanswered(unanswered.question, _needs(list(waiting.values()))) from None

    def stop_waiting(self) -> None:
        """No further step will start, so each open question is left for a later turn."""
        self._human = None

    async def _wait(self, question: Question) -> Response | None:
        if self._human is None:
            return None
        asking = asyncio.create_task(self._in_turn(question))
        task, asked = self._state.tree.tasks.get(question.task), time.monotonic()
        can_wait = question.kind == "ask" and task and task.attempt and goes_on_without(self._state, task)
        try:
            while self._human is not None and not (can_wait and time.monotonic() - asked > _PATIENCE_SECONDS):
                await asyncio.wait([asking], timeout=_POLL_SECONDS)
                if asking.done():
                    return asking.result() or self._from_elsewhere(question)
                if response := self._from_elsewhere(question):
                    return response
            return None
        finally:
            asking.cancel()
            await asyncio.wait([asking])

    async def _in_turn(self, question: Question) -> Response | None:
        """The `Human` gets one question at a time, while the inbox may answer them in any order."""
        async with self._one_question:
            if self._human is None or self._from_elsewhere(question):
                return None
            return await response_of(self._human, question, result_of(self._state))

    def _from_elsewhere(self, question: Question) -> Response | None:
        if question.id.startswith(BLOCKED) and self._state.steering_waits:
            return SEE_THE_MESSAGE
        if question.kind == "review" and self._state.steering_waits:
            # Steering is feedback that is on record already, so the round ends with nothing to add.
            return Response(action="reply")
        letters = (letter for _, letter in reversed(self._log.inbox()))
        return next((letter.response for letter in letters if letter.question == question.id), None)


async def response_of(human: Human, question: Question, result: Result) -> Response | None:
    response = await human.respond(question, result)
    if not isinstance(response, Response | None):
        raise UsageError(f"{type(human).__name__}.respond gave a {type(response).__name__}; return a Response or None")
    return response


def _needs(questions: Sequence[Question]) -> str:
    asked = (
        [f"\nSubtask {each.task}: {each.text}" for each in questions] if questions[1:] else [f" {questions[0].text}"]
    )
    how = 'resume in a terminal, or answer with `branchwork steer "..."` and resume'
    task = "ID" if questions[1:] else questions[0].task
    drop = "" if task == ROOT else f". `branchwork skip --task {task}` drops the subtask"
    return f"the run needs something from you:{''.join(asked)}\nTo go on, {how}{drop}"


def _waiting_for(question: Question) -> str:
    what = {"review": "the plan waits for your review", "ask": "a question waits", "approve": "an approval waits"}
    if question.id.startswith(BLOCKED):
        return _needs([question])
    if question.id.startswith(DROP):
        return f"only you can drop a check. {question.text}\nResume in a terminal, or respond in `branchwork serve`"
    detail = "" if question.kind == "review" else f" ({one_line(question.text, 200)})"
    return f"{what[question.kind]}{detail}; resume in a terminal, or respond in `branchwork serve`"
