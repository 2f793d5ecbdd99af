"""`text` mode: code and file contents are plain fenced blocks, which small models write far better than JSON."""

import re
from collections.abc import Collection

from branchwork.data_structure.messages import Call, Message
from branchwork.models.base import Request
from branchwork.models.modes import json_calls, schema, tools
from branchwork.models.modes.fences import Block, blocks, fenced, open_fence
from branchwork.models.modes.signatures import signature
from branchwork.models.modes.strict_turns import flatten, tidy
from branchwork.models.wire.base import Prompt, RawCall

JSON_FORM = 'To call one of these, write {"function": NAME, "arguments": {...}} in a json block:'

# The executor's own prompt explains these three.
_FENCED_FUNCTIONS = ("python", "shell", "write_file")
_PYTHON = ("python", "python3", "py")
_SHELL = ("sh", "bash", "shell")
_DECORATION = re.compile(r"[`*\"']|^#+ |:$")
_FILE_LABEL = re.compile(
    r"(?i:file(?: ?name)?: ?)?([\w./-]*\.[A-Za-z][\w-]*|(?:[\w./-]*/)?(?:Makefile|Dockerfile|LICENSE))"
)


def render(request: Request) -> Prompt:
    others = [signature(function) for function in request.functions if function.name not in _FENCED_FUNCTIONS]
    note = "\n".join([JSON_FORM, *others]) if others else ""
    fence = open_fence(request.prefill)
    # Left to go on after its block, a small model invents the block's output.
    stop = (*request.stop, f"\n{fence}\n") if fence else request.stop
    return Prompt(tidy(flatten(request.messages, _spell_message), note), stop=stop, prefill=request.prefill)


def read(content: str, request: Request) -> tuple[str, list[RawCall]]:
    offered = {function.name for function in request.functions}
    found = blocks(content)
    calls = [call for block in found[: json_calls.MOST_CALLS + 1] for call in _calls(block, offered)]
    if not calls:
        # An executor's words may quote JSON as its result; a planner's can only be a call.
        return tools.read(content, request) if request.executing else schema.read(content, request)
    if not found[-1].closed:
        content = content.rstrip("\n") + "\n" + found[-1].fence
    return content, calls


def spell(call: Call) -> str:
    """A call as the model would have written it."""
    match call.name, call.arguments:
        case "python", {"code": str(code), **rest} if not rest:
            return fenced("python", code)
        case "shell", {"command": str(command), **rest} if not rest:
            return fenced("sh", command)
        case "write_file", {"path": str(path), "content": str(text), **rest} if not rest and _file_name(path) == path:
            return f"{path}\n{fenced('', text)}"
    return fenced("json", json_calls.spell(call))


def _calls(block: Block, offered: Collection[str]) -> list[RawCall]:
    if not block.body.strip() and not block.closed:
        return []
    if "write_file" in offered and (path := _file_name(block.label)):
        return [RawCall("write_file", {"path": path, "content": block.body + "\n" if block.body else ""})]
    if not block.body.strip():
        return []
    if block.language in _PYTHON and "python" in offered:
        return [RawCall("python", {"code": block.body})]
    if block.language in _SHELL and "shell" in offered:
        return [RawCall("shell", {"command": block.body})]
    return json_calls.in_text(block.body, offered) if block.language in ("", "json", "json5", "tool_call") else []


def _file_name(label: str) -> str | None:
    if len(label) > 260:
        return None
    match = _FILE_LABEL.fullmatch(_DECORATION.sub("", label).strip().removesuffix(":"))
    return match[1] if match else None


def _spell_message(message: Message) -> str:
    """A reply made in this mode goes back as it came, which also keeps the server's cache of it."""
    names = {call.name for call in message.calls}
    if any(_calls(block, names) for block in blocks(message.content)):
        return message.content
    return "\n".join(filter(None, [message.content, *map(spell, message.calls)]))
