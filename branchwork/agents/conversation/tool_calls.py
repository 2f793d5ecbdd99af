"""Running one tool call: approval, then the stored intent, then the tool, then its result."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from itertools import chain

from branchwork.agents.briefing.notes import whole_notes
from branchwork.agents.briefing.outline import all_results
from branchwork.agents.briefing.preface import whole_text
from branchwork.agents.briefing.sections import relied_on, values_for
from branchwork.agents.context import AgentContext, Events, RunContext
from branchwork.agents.conversation.function_calls import MAX_RESULT, refusal, validated
from branchwork.checks.proof_files import FOLDER, laid_out
from branchwork.data_structure.conversation import UNKNOWN_OUTCOME, call_text
from branchwork.data_structure.messages import Call, Function
from branchwork.data_structure.questions import Pause, Question, approval
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.text import clip, one_line
from branchwork.errors import CopyError, ToolError
from branchwork.functions.arguments import Arguments
from branchwork.journal.log import Log
from branchwork.own_errors import pause_for
from branchwork.tools.base import PAGE_SIZE, RESULTS_FILE, SHARED_FILES, Tool, ToolResult
from branchwork.tools.files import KEEP_SECRETS, writing_of
from branchwork.tools.run_tools import ASK_HUMAN, FIND_TOOLS, RECALL
from branchwork.tools.selection import relevant
from branchwork.workspace.sandbox.output import WATCHER

_ALL_OFFERED = 12
_RELEVANT = 8
_MOST_FOUND = 24
_OWN_ERROR = "The tool broke down, through no fault of yours. Look at what it did, then try again or take another way."
_RESULT_ID = re.compile(r"r([0-9]{1,12})")


class _Recall(Arguments):
    id: str
    offset: int = 0


class _Find(Arguments):
    query: str


class _Ask(Arguments):
    question: str


def tools_to_offer(context: AgentContext) -> list[Tool]:
    """The agent's tools. Of many added ones, it gets those that bear on its subtask, and can look up the rest."""
    tools = list(context.tools.values())
    added = [tool for tool in tools if tool.source != "built-in"]
    if len(added) > _ALL_OFFERED:
        chosen = {tool.name for tool in relevant(added, f"{context.task.name} {context.task.goal}", _RELEVANT)}
        chosen.update(context.conversation.found_tools[-_MOST_FOUND:])
        tools = [*(tool for tool in tools if tool.source == "built-in" or tool.name in chosen), FIND_TOOLS]
    return [tool for tool in tools if _is_of_use(tool, context)]


def _is_of_use(tool: Tool, context: AgentContext) -> bool:
    """Every offered tool is paid for in every request, and most work has no notebook in it."""
    if tool.name != "edit_notebook" or tool.source != "built-in":
        return True
    results = (result.text for turn in context.conversation.turns for result in turn.results)
    calls = (call_text(call) for turn in context.conversation.turns for call in turn.message.calls)
    return any(".ipynb" in text for text in chain([str(context.conversation.briefing)], calls, results))


async def call_tool(
    context: AgentContext, call: Call, offered: Sequence[Function], before: Callable[[AgentContext], Awaitable[None]]
) -> Events:
    """`before` is awaited once the call is approved and on record."""
    conversation, task = context.conversation, context.task.id
    tool = FIND_TOOLS if call.name == FIND_TOOLS.name and context.tools else context.tools.get(call.name)
    if conversation.call_started and (tool is None or tool.side_effects):
        raise ToolError(UNKNOWN_OUTCOME)
    if tool is None:
        known = ", ".join([*(each.name for each in offered), *context.functions])
        advice = f"There are: {known}" if known else "Reply in plain text."
        raise ToolError(f"There is no tool {one_line(call.name, 80)!r}. {advice}")
    if call.error:
        raise ToolError(call.error)
    key = f"{conversation.seq}-{len(conversation.turns)}-{len(conversation.turns[-1].results)}"
    if needs_approval(context, tool) and (refused := await approval(context.ask_person, task, key, call_text(call))):
        raise ToolError(refused)

    found: tuple[str, ...] = ()
    if tool is RECALL:
        result = _recall(
            context.log, validated(context, call.name, _Recall, call.arguments), context.budget.output - 200
        )
    elif tool is FIND_TOOLS:
        result, found = _find(context, validated(context, call.name, _Find, call.arguments).query)
    elif tool is ASK_HUMAN:
        text = validated(context, call.name, _Ask, call.arguments).question
        question = Question(id=f"ask-{key}", kind="ask", task=task, text=text)
        result = ToolResult((await context.ask_person(question)).text or "(the user gave no answer)")
    else:
        summary = one_line(call_text(call), 120)
        context.log.record(ev.CallStarted(task=task, stage=context.stage, name=tool.name, summary=summary))
        await before(context)
        try:
            result = await run_tool(context, tool, call)
        except Pause:  # Made again, this call could stop the run at every resume.
            context.log.record(*refusal(context, call, _OWN_ERROR))
            raise
    finished = ev.CallFinished(
        task=task,
        stage=context.stage,
        name=tool.name,
        output=clip(result.output, MAX_RESULT) or "(no output)",
        ok=result.ok,
        shown=MAX_RESULT if result.paged else context.budget.output,
        sources=result.sources,
        found_tools=found,
        pictures=result.pictures,
    )
    return [finished]


def needs_approval(context: RunContext, tool: Tool) -> bool:
    unconfined = tool.runs_commands and context.workspace.sandbox.kind == "unavailable"
    return unconfined or (tool.side_effects and context.settings.approve)


async def run_tool(context: AgentContext, tool: Tool, call: Call) -> ToolResult:
    workspace, in_copy = context.workspace, context.stage != "execute" and tool.source == "built-in"
    if in_copy or not tool.side_effects:
        return await _run_tool(context, tool, call)
    async with workspace.writing(context.task.id, writing_of(tool, call, workspace.folder)):
        return await _run_tool(context, tool, call)


async def _run_tool(context: AgentContext, tool: Tool, call: Call) -> ToolResult:
    PAGE_SIZE.set(context.budget.page)
    if tool.runs_commands and any(each.typed for each in relied_on(context.tree, context.task)):
        SHARED_FILES.set({RESULTS_FILE: json.dumps(values_for(context.tree, context.task))})
    else:
        SHARED_FILES.set({})
    watching = WATCHER.set(lambda tail: context.on_output(context.task.id, tail))
    try:
        secrets, given = context.workspace.secrets, "\n".join(map(str, call.arguments.values()))
        if tool.side_effects:
            secrets.model_wrote(given)
            if not (tool.source == "built-in" and tool.name in KEEP_SECRETS):
                secrets.refuse_masks(given)
        if context.stage != "execute":
            tool = await context.copies.bound(tool, context.conversation, context.workspace, needed=FOLDER in given)
            return await tool.run(call.arguments)
        with laid_out(context.workspace.folder.root, context.state.proof_files, given):
            return await tool.run(call.arguments)
    except CopyError:
        raise
    except ToolError as error:
        return ToolResult(str(error), ok=False)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (step := asyncio.current_task()) and step.cancelling():
            raise
        if tool.source == "built-in" and not isinstance(error, OSError):
            raise pause_for(error) from error
        # A user's tool that fails, or a file system that refuses, is news for the model.
        return ToolResult(f"{type(error).__name__}: {error}", ok=False)
    finally:
        WATCHER.reset(watching)
        context.on_output(context.task.id, "")
        if tool.side_effects:
            context.workspace.touch()


def _recall(log: Log, wanted: _Recall, page: int) -> ToolResult:
    if task := log.state.tree.tasks.get(wanted.id):
        text = task.result if task.status == "done" else f"It is {task.status}. Its goal: {task.goal}"
    elif wanted.id == "results":
        text = all_results(log.state.tree, log.state.tree.root)
    elif given := whole_text(log.state.start, wanted.id) or whole_notes(log.state).get(wanted.id):
        text = given
    else:
        match = _RESULT_ID.fullmatch(wanted.id)
        event = log.event(int(match[1])) if match else None
        if not isinstance(event, ev.CallFinished):
            raise ToolError(f"Nothing has the id {one_line(wanted.id, 40)!r}. Ids look like 1.2 or r7.")
        if event.pictures and not wanted.offset:
            return ToolResult(event.output, pictures=event.pictures)
        text = event.output
    start = max(0, wanted.offset)
    more = f"\n[{len(text)} characters in all; go on with offset {start + page}]" if len(text) > start + page else ""
    return ToolResult(text[start : start + page] + more)


def _find(context: AgentContext, query: str) -> tuple[ToolResult, tuple[str, ...]]:
    added = [tool for tool in context.tools.values() if tool.source != "built-in"]
    found = relevant(added, query, _RELEVANT)
    lines = [f"{tool.name}: {one_line(tool.function.description, 200)}" for tool in found]
    none = f"No tool matches. Their names: {clip(', '.join(tool.name for tool in added), 2_000)}"
    return ToolResult("\n".join(lines) or none), tuple(tool.name for tool in found)
