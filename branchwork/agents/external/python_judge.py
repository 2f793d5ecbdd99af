"""Milestones that an agent's `work` method judges, in a throwaway copy of the workspace."""

import reprlib
from dataclasses import replace
from typing import Any

from branchwork.agents.base import PROMPTING, BaseAgent, Prompting
from branchwork.agents.briefing.sections import NO_CHANGE, diff
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.evaluator import EvaluatorAgent, places
from branchwork.agents.external.work_context import Task, WorkContext
from branchwork.agents.external.work_session import Session
from branchwork.checks.kinds import EVIDENCE
from branchwork.data_structure.text import clip
from branchwork.data_structure.verdicts import Verdict
from branchwork.errors import UsageError
from branchwork.prompts.templates import render
from branchwork.threads import call_users

_LONGEST_DIFF = 20_000_000


class PythonJudge(EvaluatorAgent):
    """It has no side effect on the workspace, so after a crash it is simply called again."""

    def __init__(self, judge: type[BaseAgent] | BaseAgent, name: str) -> None:
        self._judge, self._name = judge, name

    async def take_step(self, context: AgentContext) -> Events:
        if not context.begun:
            return await self.begin(context)
        met, evidence = await self._ask(context)
        said = clip(evidence, EVIDENCE) or f"{self._name} found it {'met' if met else 'not met'}."
        return self.settle(
            context, [Verdict(outcome="judged" if met else "failed", evidence=said)] * len(places(context))
        )

    async def _ask(self, context: AgentContext) -> tuple[bool, str]:
        templates, session = PROMPTING.get().templates, Session(context)
        prompt = render(templates["user"], context.conversation.briefing | {"mode": "tools"})
        copy = await context.copies.copy_for(context.conversation, context.workspace)
        own = tuple(context.task.milestones[place] for place in places(context))
        # The briefing's diff is cut to fit a prompt, which code has no need of.
        changes = (await diff(context, context.task, _LONGEST_DIFF)).removeprefix(NO_CHANGE)
        given = (
            replace(Task.of(context.tree, context.task), milestones=own),
            WorkContext(session, prompt, copy, changes),
        )
        PROMPTING.set(Prompting(context.ability, templates, session.model))
        try:
            judge: Any = self._judge() if isinstance(self._judge, type) else self._judge
            answer = await call_users(judge.work, *given)
        except Exception as error:
            if session.pause:
                raise session.pause from None
            if not isinstance(error, AssertionError):
                raise
            return False, str(error)
        finally:
            session.close()
        match answer:
            case bool(met):
                return met, ""
            case (bool(met), str(evidence)):
                return met, evidence
        raise UsageError(
            f"{self._name}.work was asked to judge a milestone, and returned {reprlib.repr(answer)}; "
            "return True or False, or that and the evidence as a pair"
        )
