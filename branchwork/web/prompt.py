"""What a model was asked. The journal holds no request, so it is rebuilt from the stored briefing and turns."""

from branchwork.agents.briefing.sections import notes
from branchwork.agents.context import PromptBudget
from branchwork.agents.conversation.history import History
from branchwork.agents.dispatcher import AGENT_FOR_STAGE
from branchwork.data_structure.conversation import call_text
from branchwork.data_structure.messages import Message
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import clip, printable
from branchwork.prompts.templates import render, templates_for
from branchwork.web.schemas import Prompt, PromptMessage

_TURN_TOKENS = 100_000
_RECAP_TOKENS = 12_000
_MOST_CHARACTERS = 100_000
# The window is not on record. Only the bounds on notes matter here, and these are a large window's.
_BUDGET = PromptBudget(output=0, page=0, scale=1, steps=0, instructions=0, preface=32_000, notes=12_000)
_NOTE = (
    "Rebuilt from the journal with the built-in templates. The tools' descriptions, reminders and your own templates "
    "are not shown, nor any cuts that were made to fit the model's window."
)


def prompt_for(state: RunState, replied: ev.Replied) -> Prompt:
    """`state` is from just before the reply."""
    conversation, mode = state.conversation(replied, replied.stage), replied.reply.mode
    agent = AGENT_FOR_STAGE[replied.stage]
    templates = templates_for(agent.template_name, {})
    # A briefing that an earlier version stored lacks the newer fields.
    values = agent.briefing_type.model_validate(conversation.briefing).model_dump() | {"mode": mode}
    if replied.stage != "refine" and state.steering:
        values["notes"] = notes(state, state.tree[replied.task], _BUDGET)
    turns = History(conversation.turns, _TURN_TOKENS, _RECAP_TOKENS, conversation.summary, conversation.follow_up)
    messages = [
        Message(role="system", content=render(conversation.tuned_prompt or templates["system"], values)),
        Message(role="user", content=render(templates["user"], values)),
        *turns.messages(),
    ]
    return Prompt(messages=tuple(map(_shown, messages)), note=_NOTE)


def _shown(message: Message) -> PromptMessage:
    parts = [message.content, *map(call_text, message.calls), *("[a picture]" for _ in message.pictures)]
    return PromptMessage(role=message.role, text=printable(clip("\n\n".join(filter(None, parts)), _MOST_CHARACTERS)))
