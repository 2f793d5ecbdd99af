"""Our side of a conversation: what the agent streams, and what it asks permission for."""

import asyncio
import json
import time
from typing import Any

from acp import schema

from branchwork.acp_client.habits import Habits
from branchwork.acp_client.meter import Meter
from branchwork.acp_client.program import Action, Nobody, Overseer
from branchwork.data_structure.text import clip, encodable

LONGEST_MESSAGE = 2_000_000

_Call = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate


class Listener:
    """`failed` gets what the overseer raised: the SDK would only log it, and the turn would go on."""

    def __init__(self, habits: Habits) -> None:
        self.failed: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self.meter = Meter(habits.counts_last_call)
        self.quota: list[schema.QuotaPool] = []
        # These three are about the latest prompt.
        self.has_worked = False
        self.broke_down = False
        """Codex gives its provider's error as an ordinary message, and says only in passing that it is one."""
        self.refusal = ""
        """The reason for a refusal after which the agent has neither said nor begun anything."""
        self.overseer: Overseer = Nobody()
        self._calls: dict[str, dict[str, Any]] = {}
        self._announced: dict[str, str] = {}
        self._words, self._last_words = "", ""
        self._heard, self._asking = time.monotonic(), 0

    @property
    def silence(self) -> float:
        """In seconds. An agent that waits for our answer is not silent."""
        return 0 if self._asking else time.monotonic() - self._heard

    @property
    def last_message(self) -> str:
        return encodable(self._words.strip() or self._last_words)

    @property
    def has_open_calls(self) -> bool:
        return bool(self._calls)

    def begin(self, prompt: str) -> None:
        self.has_worked, self.broke_down, self.refusal = False, False, ""
        self._words, self._last_words = "", ""
        self._calls.clear()
        self.meter.reads(prompt)

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        self._heard = time.monotonic()
        try:
            match update:
                case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                    self._words += text[: LONGEST_MESSAGE - len(self._words)]
                    self.meter.writes(text)
                    self.refusal = "" if text.strip() else self.refusal
                case schema.ToolCallStart() | schema.ToolCallProgress():
                    self._follow(update)
                case schema.Notice():
                    self.overseer.report(encodable(update.title), encodable(update.description or ""))
                case schema.UsageUpdate():
                    self.meter.update(update)
                case schema.SessionInfoUpdate(field_meta={"codex": {"threadStatus": {"type": "systemError"}}}):
                    self._end_message()
                    self.broke_down = True
        except Exception as error:
            self._fail(error)

    async def quota_status_update(self, pools: list[schema.QuotaPool], **_: Any) -> None:
        self.quota = pools

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Never "always": the agent would stop asking, and may write that into its own settings."""
        self._asking += 1
        self.has_worked, wanted = True, None
        try:
            self._end_message()
            if not self.failed.done():
                refusal = await self.overseer.refusal(_action(self._merged(tool_call)))
                self.refusal, wanted = refusal or self.refusal, "reject_once" if refusal else "allow_once"
        except Exception as error:
            self._fail(error)
        finally:
            self._asking -= 1
            self._heard = time.monotonic()
        if option := next((each for each in options if each.kind == wanted), None):
            chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _follow(self, update: _Call) -> None:
        self._end_message()
        if isinstance(update, schema.ToolCallStart):
            # The budget is held to here, since a turn that goes on to its answer has no more to pay for.
            self.overseer.afford(self.meter.usage)
            self.refusal = ""
        self.has_worked = True
        call, key = self._merged(update), update.tool_call_id
        action, status = _action(call), call.get("status", "pending")
        over = status in ("completed", "failed")
        self.overseer.follow(key, action, over)
        # A call is often announced while its arguments are still being written.
        if key not in self._announced and (_has_input(call) or over):
            self._announced[key] = clip(call.get("title", "The tool"), 200)
            self.overseer.report(action.text, "")
        if over:
            outcome, output = "returned" if status == "completed" else "failed", _output(call)
            self.overseer.report(encodable(f"{self._announced.pop(key)} {outcome}"), output)
            self.meter.writes(action.text)
            self.meter.reads(output)
            del self._calls[key]

    def _merged(self, update: _Call) -> dict[str, Any]:
        """An update holds only the fields that have changed. A command's output may come in pieces, in `_meta`."""
        call = self._calls.setdefault(update.tool_call_id, {})
        call.update((name, value) for name, value in update if value is not None)
        match update.field_meta:
            case {"terminal_output_delta": {"data": str(piece)}} | {"terminal_output": {"data": str(piece)}}:
                call["printed"] = (call.get("printed", "") + piece)[-LONGEST_MESSAGE:]
        match update.field_meta:
            case {"terminal_exit": {"exit_code": int(code)}}:
                call["exit"] = f"exit {code}"
        return call

    def _end_message(self) -> None:
        if self._words.strip():
            self._last_words, self._words = self.last_message, ""
            self.overseer.report(self._last_words, "")

    def _fail(self, error: Exception) -> None:
        if not self.failed.done():
            self.failed.set_result(error)


def _has_input(call: dict[str, Any]) -> bool:
    given = call.get("raw_input")
    if isinstance(given, dict) and given:
        return bool(given.keys() - {"cwd"})
    return bool(given) or call.get("status") == "in_progress"


def _action(call: dict[str, Any]) -> Action:
    diffs = [each for each in call.get("content", ()) if isinstance(each, schema.FileEditToolCallContent)]
    paths = tuple(dict.fromkeys(each.path for each in (*call.get("locations", ()), *diffs)))
    text = ": ".join(filter(None, [call.get("title", "A tool"), _as_text(call.get("raw_input")) or ", ".join(paths)]))
    return Action(encodable(text), call.get("kind", "other"), paths)


def _output(call: dict[str, Any]) -> str:
    blocks = (each.content for each in call.get("content", ()) if isinstance(each, schema.ContentToolCallContent))
    texts = [each.text for each in blocks if isinstance(each, schema.TextContentBlock)]
    output = call.get("printed") or "\n".join(texts) or _as_text(call.get("raw_output"))
    return encodable("\n".join(filter(None, [call.get("exit"), output])))


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) if value else ""
