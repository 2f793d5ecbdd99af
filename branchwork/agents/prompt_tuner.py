"""The prompt tuner: it adapts another agent's system prompt to the task, before that one's first request."""

import re
from collections.abc import Mapping
from typing import Any

from branchwork.agents.ability import PROMPT_TUNING
from branchwork.agents.base import PROMPTING, BaseAgent, Prompting
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.metering import Metered
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.text import clip
from branchwork.errors import Declined, UsageError
from branchwork.models.base import ContextOverflow, ModeChanged
from branchwork.prompts.templates import is_plain_rewrite, placeholders_in, render

TUNED_STAGES = ("plan", "execute", "refine")
TUNER_PLACEHOLDERS = frozenset({"goal", "mode", "system_prompt", "user_prompt", "example_input"})

_FENCED = re.compile(r"\A(`{3,})\w*\n(.*)\n\1\Z", re.DOTALL)
_MOST_GROWTH = 2_000


class PromptTuner(BaseAgent):
    async def tune(self, context: AgentContext, agent: BaseAgent, own_templates: Mapping[str, str]) -> Events:
        """The agent's templates are those in use. An empty prompt in the event means that they stay."""
        templates, given = PROMPTING.get().templates, context.conversation.briefing | {"mode": context.mode}
        given = agent.briefing_type.model_validate(given).model_dump()
        values = {
            **given,
            "system_prompt": templates["system"],
            "user_prompt": templates["user"],
            "example_input": clip(agent.fill_in_placeholders({"system": given, "user": given})[-1].content, 2_000),
        }
        model = Metered(context, context.models[PROMPT_TUNING])
        PROMPTING.set(Prompting(PROMPT_TUNING, own_templates, model))
        try:
            message, _ = await self.parse({"system": values, "user": values})
            prompt = "" if model.last and model.last.problem else usable(message.content, templates["system"], given)
        except ModeChanged:
            return []
        except (ContextOverflow, Declined):
            prompt = ""
        spent = ev.Spent(task=context.task.id, ability=PROMPT_TUNING, usage=model.usage)
        return [spent, ev.PromptTuned(task=context.task.id, stage=context.stage, prompt=prompt)]


def usable(reply: str, original: str, given: Mapping[str, Any]) -> str:
    """The template in a reply, or "" if it cannot stand in for the original."""
    rewrite = _FENCED.sub(r"\2", reply.strip())
    if len(rewrite) > len(original) + _MOST_GROWTH or not is_plain_rewrite(rewrite, original):
        return ""
    # A short template can still repeat a long value many times.
    blank = dict.fromkeys(placeholders_in(original), "")
    try:
        growth = len(render(rewrite, {**blank, **given})) - len(render(original, {**blank, **given}))
    except UsageError:
        return ""
    return rewrite if growth <= _MOST_GROWTH else ""
