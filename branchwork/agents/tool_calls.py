"""Running one tool call: approval, then the stored intent, then the tool, then its result."""

import asyncio
import json
import re
from itertools import chain
from typing import Any

from branchwork.agents.briefing import relied_on, values_for
from branchwork.agents.context import Context
from branchwork.agents.outline import all_results
from branchwork.agents.preface import whole_text
from branchwork.agents.role import BadCall, Events, Role
from branchwork.data_structure import events as ev
from branchwork.data_structure.conversation import UNKNOWN_OUTCOME, call_text
from branchwork.data_structure.messages import Call, Function
from branchwork.data_structure.questions import Question, approval
from branchwork.data_structure.text import clip, one_line
from branchwork.errors import ToolError
from branchwork.functions.arguments import Arguments
from branchwork.journal.log import Log
from branchwork.tools.base import PAGE_SIZE, RESULTS_FILE, SHARED_FILES, Tool, ToolResult
from branchwork.tools.run_tools import ASK_HUMAN, FIND_TOOLS, RECALL
from branchwork.tools.selection import relevant
from branchwork.workspace.sandbox.output import WATCHER

MAX_RESULT = 2_000_000

_ALL_OFFERED = 12
_RELEVANT = 8
_MOST_FOUND = 24
_RESULT_ID = re.compile(r"r([0-9]{1,12})")


class _Recall(Arguments):
    id: str
    offset: int = 0


class _Find(Arguments):
    query: str


class _Ask(Arguments):
    question: str


def offered_tools(role: Role[Any]) -> list[Function]:
    """The agent's tools. Of many added ones, it gets those that bear on its subtask, and can look up the rest."""
    tools = list(role.tools.values()) if role.may_use_tools else []
    added = [tool for tool in tools if tool.source != "built-in"]
    if len(added) > _ALL_OFFERED:
        chosen = {tool.name for tool in relevant(added, f"{role.task.name} {role.task.goal}", _RELEVANT)}
        chosen.update(role.conversation.found_tools[-_MOST_FOUND:])
        tools = [*(tool for tool in tools if tool.source == "built-in" or tool.name in chosen), FIND_TOOLS]
    return role.describe([tool for tool in tools if _is_of_use(tool, role)])


def _is_of_use(tool: Tool, role: Role[Any]) -> bool:
    """Every offered tool is paid for in every request, and most work has no notebook in it."""
    if tool.name != "edit_notebook" or tool.source != "built-in":
        return True
    results = (result.text for turn in role.conversation.turns for result in turn.results)
    calls = (call_text(call) for turn in role.conversation.turns for call in turn.message.calls)
    return any(".ipynb" in text for text in chain([str(role.conversation.briefing)], calls, results))


async def call_tool(role: Role[Any], call: Call) -> Events:
    context, conversation, task = role.context, role.conversation, role.task.id
    tool = FIND_TOOLS if call.name == FIND_TOOLS.name and role.tools else role.tools.get(call.name)
    if conversation.call_started and (tool is None or tool.side_effects):
        raise BadCall(UNKNOWN_OUTCOME)
    if tool is None:
        known = ", ".join([*(each.name for each in offered_tools(role)), *role.functions])
        advice = f"There are: {known}" if known else "Reply in plain text."
        raise BadCall(f"There is no tool {one_line(call.name, 80)!r}. {advice}")
    if call.error:
        raise BadCall(call.error)
    key = f"{conversation.seq}-{len(conversation.turns)}-{len(conversation.turns[-1].results)}"
    if needs_approval(context, tool) and (refused := await approval(context.ask_person, task, key, call_text(call))):
        raise BadCall(refused)

    found: tuple[str, ...] = ()
    if tool is RECALL:
        result = _recall(context.log, role.arguments(call, _Recall), role.room.output - 200)
    elif tool is FIND_TOOLS:
        result, found = _find(role, role.arguments(call, _Find).query)
    elif tool is ASK_HUMAN:
        question = Question(id=f"ask-{key}", kind="ask", task=task, text=role.arguments(call, _Ask).question)
        result = ToolResult((await context.ask_person(question)).text or "(the user gave no answer)")
    else:
        summary = one_line(call_text(call), 120)
        context.log.record(ev.CallStarted(task=task, stage=role.stage, name=tool.name, summary=summary))
        await role.before_tool()
        result = await run_tool(role, tool, call)
    finished = ev.CallFinished(
        task=task,
        stage=role.stage,
        name=tool.name,
        output=clip(result.output, MAX_RESULT) or "(no output)",
        ok=result.ok,
        shown=MAX_RESULT if result.paged else role.room.output,
        sources=result.sources,
        found_tools=found,
        pictures=result.pictures,
    )
    return [finished]


def needs_approval(context: Context, tool: Tool) -> bool:
    unconfined = tool.runs_commands and context.workspace.sandbox.kind == "unavailable"
    return unconfined or (tool.side_effects and context.settings.approve)


async def run_tool(role: Role[Any], tool: Tool, call: Call) -> ToolResult:
    PAGE_SIZE.set(role.room.page)
    if tool.runs_commands and any(each.typed for each in relied_on(role.tree, role.task)):
        SHARED_FILES.set({RESULTS_FILE: json.dumps(values_for(role.tree, role.task))})
    else:
        SHARED_FILES.set({})
    watching = WATCHER.set(lambda tail: role.context.on_output(role.task.id, tail))
    try:
        if role.stage != "execute":
            tool = await role.context.copies.bound(tool, role.conversation, role.context.workspace)
        return await tool.run(call.arguments)
    except ToolError as error:
        return ToolResult(str(error), ok=False)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (step := asyncio.current_task()) and step.cancelling():
            raise
        # A tool's own fault is news for the model, not the end of the run.
        return ToolResult(f"{type(error).__name__}: {error}", ok=False)
    finally:
        WATCHER.reset(watching)
        role.context.on_output(role.task.id, "")
        if tool.side_effects:
            role.context.workspace.touch()


def _recall(log: Log, wanted: _Recall, page: int) -> ToolResult:
    if task := log.state.tree.tasks.get(wanted.id):
        text = task.result if task.status == "done" else f"It is {task.status}. Its goal: {task.goal}"
    elif wanted.id == "results":
        text = all_results(log.state.tree, log.state.tree.root)
    elif given := whole_text(log.state.start, wanted.id):
        text = given
    else:
        match = _RESULT_ID.fullmatch(wanted.id)
        event = log.event(int(match[1])) if match else None
        if not isinstance(event, ev.CallFinished):
            raise BadCall(f"Nothing has the id {one_line(wanted.id, 40)!r}. Ids look like 1.2 or r7.")
        if event.pictures and not wanted.offset:
            return ToolResult(event.output, pictures=event.pictures)
        text = event.output
    start = max(0, wanted.offset)
    more = f"\n[{len(text)} characters in all; go on with offset {start + page}]" if len(text) > start + page else ""
    return ToolResult(text[start : start + page] + more)


def _find(role: Role[Any], query: str) -> tuple[ToolResult, tuple[str, ...]]:
    added = [tool for tool in role.tools.values() if tool.source != "built-in"]
    found = relevant(added, query, _RELEVANT)
    lines = [f"{tool.name}: {one_line(tool.function.description, 200)}" for tool in found]
    none = f"No tool matches. Their names: {clip(', '.join(tool.name for tool in added), 2_000)}"
    return ToolResult("\n".join(lines) or none), tuple(tool.name for tool in found)
