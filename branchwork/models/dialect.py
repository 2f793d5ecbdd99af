"""What one model at one endpoint accepts, as learnt from its replies and rejections."""

import re
from collections.abc import Callable
from typing import Any

from branchwork.config.settings import Settings
from branchwork.data_structure.messages import CallMode, Reply
from branchwork.models.base import Request
from branchwork.models.discovery import ModelInfo
from branchwork.models.faults import Fault
from branchwork.models.loose_json import dumps
from branchwork.models.rejected_history import RejectedHistory
from branchwork.models.wire.base import Output, Prompt

_ESSENTIAL = ("model", "messages", "input", "tools", "response_format", "text", "system")
_STANDARD_IN_A_MESSAGE = ("role", "content", "tool_calls", "tool_call_id", "id", "type", "function")
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_WANTS_RESPONSES = re.compile(r"v1/responses|responses (?:api|endpoint)")
_WANTS_CHAT = re.compile(r"v1/chat/completions|not supported (?:with|in|by) the responses")
_ALSO_CALLED = {
    "stream": "streaming",
    "reasoning_effort": "effort|support (?:reasoning|thinking)",
    "output_config": "effort",
}
_OF_EFFORT = ("reasoning_effort", "reasoning", "output_config", "thinking")
_OUTPUT_LIMIT = re.compile(r"max_tokens: [0-9]+ > ([0-9]{3,7})")
_ABOUT_TOOLS = re.compile(r"(?<![a-z])tools?(?![a-z])|function[ _]?call|\bfunctions\b")
_ABOUT_SCHEMA = re.compile(r"response[_ ]format|schema|text\.format|grammar|structured output|json mode|guided")


class Dialect:
    def __init__(self, name: str, api: str, settings: Settings, info: ModelInfo, notify: Callable[[str], None]) -> None:
        """`api` is the format to begin with."""
        self._name, self._settings, self._notify = name, settings, notify
        self.api, self._first_api = api, api
        self.rejected_history = RejectedHistory()
        self._most_output: int | None = None  # For a limit in `extra_body`.
        self.continues = info.continues
        self.takes_own_fields = True
        self._tools, self._schema = info.native_tools and settings.profile != "small", True
        self._changes: dict[str, str | None] = {}
        self._has_called = False
        self.takes_tools = False
        """Whether the model has made a call, or a probe with tools has been answered."""
        self._misses = 0

    @property
    def lacks_tools(self) -> bool:
        return not self._tools

    def mode(self, executing: bool) -> CallMode:
        if self._settings.call_mode != "auto":
            return self._settings.call_mode
        if self._tools:
            return "tools"
        return "schema" if self._schema and not executing else "text"

    def adjust(self, body: dict[str, Any]) -> dict[str, Any]:
        """Leave out nulls and the fields that were rejected, or use their other names."""
        fields = ((self._changes.get(key, key), value) for key, value in body.items() if value is not None)
        body = {key: value for key, value in fields if key}
        if self._most_output:
            body["max_tokens"] = self._most_output
        if not body.get("stream"):
            body.pop("stream_options", None)
        return body

    def learn_from_rejection(self, fault: Fault, prompt: Prompt, body: dict[str, Any]) -> bool:
        """Whether another request may now do better.

        Each answer of True takes away something that `body` had, so retries end. It is judged by what was sent and
        not by what is known, since a concurrent call may have learnt the same a moment ago.
        """
        said, auto = fault.said, self._settings.call_mode == "auto"
        may_leave = self._first_api if self._settings.api == "auto" else None  # Never back again.
        limit = _OUTPUT_LIMIT.search(said) if self.api == "messages" else None
        if may_leave == "chat" and "messages" in body and _WANTS_RESPONSES.search(said):
            self._move("responses", "the Responses API")
        elif may_leave == "responses" and "input" in body and (_WANTS_CHAT.search(said) or _no_such_route(fault)):
            self._move("chat", "Chat Completions")
        elif limit and int(limit[1]) < body.get("max_tokens", 0):
            self._most_output = int(limit[1])
        elif self.rejected_history.learn(said, prompt.messages):
            pass
        elif prompt.prefill and re.search("prefill|assistant", said):
            self.continues = False
        elif field := _named_field(said, body):
            self._change(field, said)
        elif _names_own_field(said, body):
            self.takes_own_fields = False
        elif self.doubts_tools(fault, prompt):
            self._give_up_tools("rejects tools")
        elif auto and prompt.json_schema and _ABOUT_SCHEMA.search(said):
            if self._schema:
                self._notify(f"{self._name} rejects response_format, so all calls are made in text mode.")
            self._schema = False
        else:
            return False
        return True

    def way_back(self) -> Callable[[], None]:
        """Takes back the fields that are given up from now on, for when that turns out not to help."""
        changes, takes_own_fields = dict(self._changes), self.takes_own_fields

        def take_back() -> None:
            self._changes, self.takes_own_fields = changes, takes_own_fields

        return take_back

    def doubts_tools(self, fault: Fault, prompt: Prompt) -> bool:
        """Whether the error may mean that the model takes none. It may also be about a call in this conversation."""
        unproven = self._settings.call_mode == "auto" and not self.takes_tools
        return unproven and bool(prompt.tools and _ABOUT_TOOLS.search(fault.said))

    def tools_were_dropped(self, request: Request, prompt: Prompt, output: Output, reply: Reply) -> bool:
        """A chat template with no place for tools leaves them out, and the server says nothing."""
        if not prompt.tools or self._settings.call_mode != "auto":
            return False
        self._has_called |= bool(output.calls)
        self.takes_tools |= self._has_called
        if self._has_called or reply.message.calls:
            self._misses = 0
            return False
        if not reply.problem and (request.force or not request.executing):
            self._misses += 1
        if self._tools and self._misses < 2 and not _too_few_tokens(output.tokens.prompt, prompt):
            return False
        self._give_up_tools("does not see tools")
        return True

    def _move(self, api: str, title: str) -> None:
        if self.api != api:
            self._notify(f"{self._name} asks for {title}, so that is used from now on.")
        self.api, self.continues = api, False

    def _give_up_tools(self, reason: str) -> None:
        if self._tools:
            self._notify(f"{self._name} {reason}, so it plans in schema mode and works in text mode.")
        self._tools = False

    def _change(self, field: str, said: str) -> None:
        source = next((old for old, new in self._changes.items() if new == field), field)
        other = _OTHER_NAME.get(field)
        if source != field:  # Its other name is rejected too.
            self._changes[source] = None
        elif field not in self._changes:
            self._changes[field] = other if other and other in said else None
            chosen = field in self._settings.extra_body or (self._settings.effort and field in _OF_EFFORT)
            if chosen and not self._changes[field]:
                self._notify(f"{self._name} rejects the field {field}, so it is left out.")


def _no_such_route(fault: Fault) -> bool:
    return fault.status in (404, 405) and "model" not in fault.said


def _named_field(said: str, body: dict[str, Any]) -> str | None:
    """The optional field that the error names first."""
    places = {}
    for field in body.keys() - _ESSENTIAL:
        spelling = "[_ ]?".join(map(re.escape, field.lower().split("_")))
        if match := re.search(rf"(?<!\w)(?:{spelling}|{_ALSO_CALLED.get(field, spelling)})(?!\w)", said):
            places[match.start(), -match.end()] = field
    return places[min(places)] if places else None


def _names_own_field(said: str, body: dict[str, Any]) -> bool:
    """Some servers refuse the very fields that they put in their replies."""
    if "input" in body:
        return "encrypted" in said and any(item.get("type") == "reasoning" for item in body["input"])
    sent = {key for message in body["messages"] for part in (message, *message.get("tool_calls", ())) for key in part}
    return any(key.lower() in said for key in sent.difference(_STANDARD_IN_A_MESSAGE))


def _too_few_tokens(reported: int, prompt: Prompt) -> bool:
    """Whether a count could be that of the messages alone, but not with the tools, however tersely rendered."""
    words = sum(len(message.content) for message in prompt.messages)
    tools = sum(len(tool.name) + len(tool.description) + len(dumps(tool.parameters)) for tool in prompt.tools)
    return words / 12 < reported < words / 5 + tools / 8
