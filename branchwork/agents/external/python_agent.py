"""An attempt made by an agent's `work` method. All of it is one step, and one side effect."""

import asyncio
import json
from typing import Any

from pydantic_core import to_jsonable_python

from branchwork.acp_client.program import TurnFailed
from branchwork.agents.base import PROMPTING, BaseAgent, Prompting
from branchwork.agents.briefing import instructions
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation import declining
from branchwork.agents.conversation.function_calls import MAX_RESULT
from branchwork.agents.executor import ExecutorAgent, WorkBriefing, failed_attempt
from branchwork.agents.external.work_context import Task, WorkContext
from branchwork.agents.external.work_session import Session
from branchwork.checks.proof_files import laid_out
from branchwork.checks.values import BadValue, as_json
from branchwork.data_structure.questions import Pause, approval
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.text import clip
from branchwork.errors import Declined, JournalError, ProviderError
from branchwork.prompts.templates import render
from branchwork.threads import call_users, failure_of
from branchwork.workspace.writing import Writing

_UNKNOWN = "so its work may have taken effect fully, in part or not at all"


class PythonAgent(ExecutorAgent):
    """It has the executor's briefing, so that `context.prompt` tells another agent all that ours would be told."""

    def __init__(self, worker: type[BaseAgent] | BaseAgent, name: str) -> None:
        self._worker, self._name = worker, name

    async def take_step(self, context: AgentContext) -> Events:
        return await (self._work(context) if context.begun else self.begin(context))

    def _prompt(self, context: AgentContext) -> str:
        told, given = WorkBriefing.of(context), context.state.start.instructions
        nested = instructions.nested(given, self.texts_naming_files(context), (), context.budget.instructions)
        less = declining.left_out(context) if context.task.id in context.state.declined else {}
        values = told.model_dump() | less | {"mode": "tools", "last": False}
        own = render(PROMPTING.get().templates["user"], values)
        if follow_up := context.conversation.follow_up:
            own += f"\n\nThat was done, with this result:\n{clip(context.task.result, 4_000)}\n\n{follow_up}"
        return "\n\n".join([told.instructions, *nested.values(), own]).strip()

    async def _work(self, context: AgentContext) -> Events:
        task, name, prompt = context.task, self._name, self._prompt(context)
        if context.conversation.call_started:
            context.log.warn(f"{name} was interrupted in subtask {task.id}, {_UNKNOWN}; that attempt counts as failed")
            return failed_attempt(
                context, f"The run was interrupted during the last attempt, {_UNKNOWN}. Look before you repeat it."
            )
        session, has_all = Session(context), task.id not in context.state.declined
        session.require_budget()
        action, key = f"{name}.work: {clip(task.goal, 2_000)}", f"work-{context.conversation.seq}"
        key += f"-{context.conversation.follow_ups}" if context.conversation.follow_ups else ""
        if context.settings.approve and (refused := await approval(context.ask_person, task.id, key, action)):
            return [ev.TaskFailed(task=task.id, evidence=refused)]
        given = Task.of(context.tree, task), WorkContext(session, prompt, context.workspace)
        context.log.record(ev.WorkStarted(task=task.id, agent=name))
        PROMPTING.set(Prompting(context.ability, PROMPTING.get().templates, session.model))
        try:
            agent: Any = self._worker() if isinstance(self._worker, type) else self._worker
            async with context.workspace.writing(task.id, Writing("agent")):
                with laid_out(context.workspace.folder.root, context.state.proof_files, prompt):
                    value = await call_users(agent.work, *given)
            result = value if isinstance(value, str) else _as_json(value)
        except JournalError:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (step := asyncio.current_task()) and step.cancelling():
                raise
            session.pause = session.pause or (error if isinstance(error, Pause) else None)
            # Other frameworks wrap what passes through them, so the error itself cannot tell a pause from a fault.
            if isinstance(fault := session.pause or error, Declined | TurnFailed):
                if has_all and isinstance(fault, Declined) and (again := declining.ask_with_less(context, str(fault))):
                    return [*again, ev.WorkPaused(task=task.id, text=f"The last attempt got no answer, {_UNKNOWN}.")]
                try:
                    given_up = declining.give_up(context, str(fault), broke_down=isinstance(fault, TurnFailed))
                    return [*given_up, *failed_attempt(context, str(fault))]
                except ProviderError as too_many:
                    session.pause = too_many
            if session.pause is None:
                return failed_attempt(context, f"{name} raised {failure_of(error)}")
            context.log.record(ev.WorkPaused(task=task.id, text=f"The run paused in the last attempt, {_UNKNOWN}."))
            context.log.warn(f"the run paused while {name} was at work on subtask {task.id}; resuming starts it anew")
            raise session.pause from None
        finally:
            session.close()
        if len(result) > MAX_RESULT:
            return failed_attempt(
                context, f"The result is over {MAX_RESULT:,} characters: write it to a file, and return the name."
            )
        if not (schema := context.tree.returns(task)):
            return [ev.Submitted(task=task.id, result="" if value is None else result)]
        try:
            return [ev.Submitted(task=task.id, result=as_json(result, schema, words=isinstance(value, str)))]
        except BadValue as error:
            return failed_attempt(context, str(error))


def _as_json(value: object) -> str:
    return json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False)
