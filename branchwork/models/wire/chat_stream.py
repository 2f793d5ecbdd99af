"""A Chat Completions stream, put together as the body that `chat.parse` reads."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from branchwork.models.faults import Fault
from branchwork.models.loose_json import BadJson, as_dict, as_dicts, as_str, loads
from branchwork.models.wire.base import as_text, broken_off

_IN_PIECES = frozenset(
    {
        "content",
        "refusal",
        "arguments",
        "reasoning",
        "reasoning_content",
        "reasoning_text",
        "text",
        "summary",
        "thinking",
    }
)


async def gather(events: AsyncIterator[Any], on_text: Callable[[str], None]) -> Any:
    """Raises Fault if the stream breaks off."""
    message: dict[str, Any] = {}
    calls: list[dict[str, Any]] = []
    finish = usage = None
    async for item in events:
        if item == "[DONE]":
            if finish:
                break
            # Such a stream cannot be told from one that a proxy has cut, so replies are asked for whole.
            raise Fault("rejected", "the stream ended with no finish_reason", said="stream")
        event = as_dict(item)
        choice = next(iter(as_dicts(event.get("choices"))), {})
        if error := event.get("error") or choice.get("error"):
            return {"error": error}
        finish, usage = choice.get("finish_reason") or finish, event.get("usage") or usage
        delta = as_dict(choice.get("delta") or choice.get("message"))
        for call in as_dicts(delta.pop("tool_calls", None)):
            _merge(_continued(calls, call), call)
        text = as_text(delta.pop("content", None))
        _merge(message, delta | {"content": text})
        if text:
            on_text(message["content"])
    if not finish:
        raise broken_off()
    return {"choices": [{"message": message | {"tool_calls": calls}, "finish_reason": finish}], "usage": usage}


def _continued(calls: list[dict[str, Any]], piece: dict[str, Any]) -> dict[str, Any]:
    """The call that a piece belongs to. Gemini and Ollama send whole calls with no index, or all with the same."""
    index = piece.get("index")
    call = next((call for call in reversed(calls) if index is None or call.get("index") == index), None)
    if call is None or _starts_another(call, piece):
        # Some servers name the function in each piece, so the one that named this call may have joined the last.
        name = as_dict(piece.get("function")).get("name") or as_dict(as_dict(call).get("function")).get("name")
        calls.append(call := {"index": index, "function": {"name": name}} if name else {})
    return call


def _starts_another(call: dict[str, Any], piece: dict[str, Any]) -> bool:
    known, new = as_dict(call.get("function")), as_dict(piece.get("function"))
    name, arguments = new.get("name"), new.get("arguments")
    if name and (piece["id"] != call.get("id") if piece.get("id") else piece.get("index") is None):
        return True
    if name and known.get("name") not in (None, "", name):
        return True
    # With ids that are empty or alike, only the arguments tell: an object begins after one has ended.
    opens = isinstance(arguments, dict) or as_str(arguments).lstrip().startswith("{")
    sent_again = piece.get("id") and arguments == known.get("arguments")
    placeholder = not name and known.get("arguments") in ("{}", {})
    return opens and not sent_again and not placeholder and _is_whole(known.get("arguments"))


def _is_whole(arguments: Any) -> bool:
    try:
        return isinstance(arguments, dict) or (
            as_str(arguments).rstrip().endswith("}") and loads(arguments) is not None
        )
    except BadJson:
        return False


def _merge(whole: dict[str, Any], piece: dict[str, Any]) -> None:
    for name, value in piece.items():
        known = whole.get(name)
        if name in _IN_PIECES and isinstance(known, str) and isinstance(value, str):
            whole[name] += value
        elif isinstance(known, dict) and isinstance(value, dict):
            _merge(known, value)
        elif isinstance(known, list) and isinstance(value, list):
            for part in value:
                if known and _goes_on(as_dict(known[-1]), as_dict(part)):
                    _merge(known[-1], as_dict(part))
                else:
                    known.append(part)
        elif not known and value is not None:
            whole[name] = value


def _goes_on(last: dict[str, Any], part: dict[str, Any]) -> bool:
    """OpenRouter sends each of its `reasoning_details` in pieces, and the signature with the last."""
    is_open = bool(last.keys() & _IN_PIECES) and not as_str(last.get("signature"))
    return is_open and all(last.get(name) == part.get(name) for name in ("type", "index"))
