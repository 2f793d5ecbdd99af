"""An ACP agent in the place of a model, so that it plans and verifies under the roles' own briefings and rules."""

from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial

from branchwork.acp_client.program import Program, TurnFailed
from branchwork.agents.conversation.metering import ASKED_IN
from branchwork.agents.external.acp_turn import AcpTurn, Thread
from branchwork.agents.scratch import LOOKING_TOOLS, SHELL_BEFORE
from branchwork.data_structure.messages import CallMode, Message, Reply, Usage
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import clip
from branchwork.errors import Declined, ProviderError
from branchwork.models.base import Request
from branchwork.models.loose_json import dumps
from branchwork.models.modes import json_calls
from branchwork.models.modes.strict_turns import flatten
from branchwork.models.reply import read_reply
from branchwork.models.wire.base import Output
from branchwork.tools.run_tools import ASK_HUMAN, RECALL

_REPORT = 20_000
_HAS_ITS_OWN = {*LOOKING_TOOLS, RECALL.name} - {SHELL_BEFORE}
_COPY = "The current folder is a throwaway copy of the workspace. Stay in it, and use relative paths in what you write."
_ONLY_FUNCTIONS_LAST = "What your own tools change here is lost. Only the functions below change the real workspace."
_HOW_TO_CALL = (
    "The functions below are not among your tools. To call one, finish with a message that holds only JSON: "
    '{"function": NAME, "arguments": {...}}, or a list of those to make several calls in order.'
)


class AcpModel:
    """It looks around with its own tools, in the throwaway copy of the conversation that it is asked in."""

    context_window = 128_000
    """The protocol tells it only after a turn. The agent shortens its own conversation as it needs to."""
    window_is_a_guess = takes_pictures = takes_prefill = lacks_tools = False

    def __init__(self, program: Program) -> None:
        self.name, self.program = program.name, program

    def mode(self, executing: bool) -> CallMode:
        """It needs none of the crutches that the other modes bring."""
        return "tools"

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        """It has no price, but some agents say afterwards what they spent."""
        return 0.0 if self.program.habits.reports_cost else None

    async def complete(self, request: Request) -> Reply:
        context, used = ASKED_IN.get(), list[Usage]()
        task = context.task.id
        if not request.executing:
            wanted = (each for each in request.functions if each.name not in _HAS_ITS_OWN)
            request = replace(request, functions=tuple(wanted))

        def report(text: str, detail: str) -> None:
            context.log.record(ev.Progressed(task=task, text=clip(text, _REPORT), detail=clip(detail, _REPORT)))

        # A worker changes the files between its requests, so each of those needs a fresh copy.
        if context.begun and context.stage != "execute":
            copy = await context.copies.copy_for(context.conversation, context.workspace)
            thread = _thread(context.conversation.seq, request)
        else:
            copy, thread = await context.workspace.copy(), None
        turn = AcpTurn(context, task, copy, report, used.append)
        try:
            with nullcontext() if thread else closing(copy):
                words = await turn.take(self.program, _prompt(request), thread)
        except BaseException as error:
            context.log.record(*(ev.Spent(task=task, ability=request.ability, usage=usage) for usage in used))
            if isinstance(error, TurnFailed):
                raise (ProviderError if task == ROOT else Declined)(str(error)) from error
            raise
        # A check that names the copy would look for it after it has gone.
        words = words.replace(str(turn.lodging.folder), ".")
        read = partial(read_reply, Output(content=words), mode="schema", usage=sum(used, Usage()), model=self.name)
        if (reply := read(request)).message.calls:
            return reply
        # Arguments with no function's name are understood only where there is one function that they can be for.
        main = tuple(each for each in request.functions if each.name not in (SHELL_BEFORE, ASK_HUMAN.name))
        return read(replace(request, functions=main))


def _thread(seq: int, request: Request) -> Thread:
    """The agent remembers the last request and its own reply, so it needs only what has come since."""
    messages = request.messages
    reply = max((place for place, each in enumerate(messages) if each.role == "assistant"), default=0)
    news = "\n\n".join(each.content for each in flatten(messages[reply:], _spelled)[1:])
    return Thread(seq, news, (messages[:reply], request.functions), (messages, request.functions))


def _prompt(request: Request) -> str:
    messages = flatten(request.messages, _spelled)
    parts = [f"You replied:\n{each.content}" if each.role == "assistant" else each.content for each in messages]
    functions = [f"{each.name}: {each.description}\nArguments: {dumps(each.parameters)}" for each in request.functions]
    place = f"{_COPY} {_ONLY_FUNCTIONS_LAST}" if request.executing else _COPY
    return "\n\n".join([place, *parts, *([_HOW_TO_CALL, *functions] if functions else [])])


def _spelled(message: Message) -> str:
    return "\n".join(map(json_calls.spell, message.calls))
