"""`tools` mode: the endpoint's own tool calls."""

from branchwork.models.base import Request
from branchwork.models.modes import json_calls
from branchwork.models.modes.strict_turns import tidy
from branchwork.models.wire.base import Prompt, RawCall


def render(request: Request) -> Prompt:
    return Prompt(tidy(request.messages), tools=request.functions, force=request.force, stop=request.stop)


def read(content: str, request: Request) -> tuple[str, list[RawCall]]:
    """Recover calls that the server left in the content, if it is only that and they were offered."""
    offered = {function.name for function in request.functions}
    text = content.strip()
    parts = [text]
    if text.startswith("<tool_call>"):
        inner = text.removeprefix("<tool_call>").removesuffix("</tool_call>")
        # The tags may also be inside one call's arguments.
        whole = json_calls.in_text(inner, offered)
        parts = [inner] if whole and whole[0].arguments != inner else inner.split("</tool_call>")
        parts = [part.strip().removeprefix("<tool_call>") for part in parts]
    found = [json_calls.in_text(part, offered) for part in parts[: json_calls.MOST_CALLS + 1]]
    calls = [call for group in found for call in group]
    return ("", calls) if all(found) and all(call.name in offered for call in calls) else (content, [])
