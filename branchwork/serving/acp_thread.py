"""One thread in an editor. Its first message is a goal; a later one goes to that run, or follows it up."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import acp
from acp import schema

from branchwork import launch
from branchwork.config.sources import Loaded
from branchwork.config.stored import digests
from branchwork.data_structure.questions import Question, Response
from branchwork.data_structure.result import Result
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import command_line, visible
from branchwork.errors import UsageError
from branchwork.journal.records import Records
from branchwork.serving.acp_updates import COMMANDS, Updates, plan_in_words, text_content
from branchwork.serving.task_lists import task_list_in
from branchwork.workflow import change_review, runner, skipping
from branchwork.workflow.options import Options

_YES, _NO = "yes", "no"


class Thread:
    """It is its runs' `Human`. The protocol can ask only for a choice, so words come in the next message."""

    def __init__(
        self,
        editor: acp.Client,
        session: str,
        loaded: Loaded,
        flags: Mapping[str, Any],
        trust: bool,
        checks: Sequence[str],
    ) -> None:
        self._editor, self._session = editor, session
        self._loaded, self._flags, self._trust, self._checks = loaded, flags, trust, checks
        self._updates = Updates(editor, session, loaded.settings)
        self._digests = digests(loaded.settings)
        self._work: asyncio.Task[Result] | None = None

    async def take(self, message: str) -> bool:
        """Work until the run ends or pauses. False if the user stopped it first."""
        if self._work:
            raise UsageError("this thread is still at work: stop it, or wait")
        work = self._work = asyncio.create_task(self._go(message))
        try:
            async with self._updates.flowing():
                await asyncio.wait([work])
                if not work.cancelled():
                    self._updates.conclude(work.result())
            return not work.cancelled()
        finally:
            work.cancel()
            await asyncio.wait([work])
            self._work = None

    def stop(self) -> None:
        """As Ctrl-C does, so the next message goes on with the same run."""
        if self._work and not self._work.cancelling():
            self._work.cancel()

    async def respond(self, question: Question, run: Result) -> Response | None:
        if question.kind == "ask":
            return None
        review = question.kind == "review"
        call = schema.ToolCallUpdate(
            tool_call_id=f"{run.run_id}-{question.id}",
            title="Go ahead with this plan?" if review else command_line(question.text, 200),
            content=[text_content(visible(plan_in_words(run) if review else question.text))],
        )
        options = [
            schema.PermissionOption(option_id=_YES, name="Go ahead" if review else "Allow", kind="allow_once"),
            schema.PermissionOption(option_id=_NO, name="Change it" if review else "Refuse", kind="reject_once"),
        ]
        await self._updates.sent()
        answer = await self._editor.request_permission(session_id=self._session, tool_call=call, options=options)
        if not isinstance(answer.outcome, schema.AllowedOutcome):
            return None
        accepted = answer.outcome.option_id == _YES
        self._updates.settle(call.tool_call_id, accepted)
        return Response(action="accept") if accepted else None if review else Response(action="reject")

    async def _go(self, message: str) -> Result:
        settings = self._loaded.settings
        if settings.temporal:
            raise UsageError("an editor's runs stay on this machine: start `branchwork acp` without --temporal")
        if changed := [path for path, digest in digests(settings).items() if self._digests[path] != digest]:
            raise UsageError(f"{changed[0]} changed after this thread began; read it, and start a new thread")
        options = Options(human=self, on_event=self._updates.on_event, notify=self._updates.note)
        last, (command, rest) = self._updates.run, _command_in(message)
        with Records(settings.home, settings.journal) as records:
            state = records.state(last) if last else None
            goes_on = bool(state and not state.ended)
            if command in ("review", "backlog") and goes_on:
                raise UsageError(f"this thread's run is not over: send /resume, or /{command} in a new thread")
            if command == "skip" and state:
                skipping.skip(records, state.id, rest)
            elif state and goes_on and not command:
                _tell(records, state, message)
        if state and (goes_on or command == "skip"):
            return await launch.resume(state.id, {**self._flags, "home": settings.home}, options, self._trust)
        if command in ("resume", "skip"):
            raise UsageError("this thread has no run to go on with: say what should be done")
        if command == "review":
            goal, change = await asyncio.to_thread(change_review.goal_and_change, rest or None, None, False, settings)
            reviewing = replace(options, under_review=change)
            return await launch.start(runner.plan_for(goal, self._checks), self._loaded, reviewing)
        wanted = task_list_in(settings, rest) if command == "backlog" else message
        return await launch.start(
            runner.plan_for(wanted, self._checks), self._loaded, replace(options, after=last or None)
        )


def _command_in(message: str) -> tuple[str, str]:
    """Any other message that starts with a slash, as a path does, is words."""
    first, *rest = message.split(maxsplit=1) or [""]
    return (first[1:], "".join(rest)) if first[:1] == "/" and first[1:] in COMMANDS else ("", message)


def _tell(records: Records, state: RunState, message: str) -> None:
    """An open approval is asked again, so that no words can be taken for a yes."""
    if question := next((each for each in state.questions.values() if each.kind != "approve"), None):
        records.respond(state.id, question.id, Response(action="reply", text=message))
    else:
        records.steer(state.id, message)
