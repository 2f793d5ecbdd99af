"""Reading the JSON that models really write, into values that can always be stored and sent again."""

import json
import math
import re
from typing import Any

from pydantic_core import to_json

from branchwork.data_structure.text import encodable, one_line
from branchwork.errors import BranchworkError

MAX_DEPTH = 48
MAX_INTEGER = 10**100
MAX_JSON5_CHARACTERS = 20_000  # json5 reads only about 75 KB a second.

_FENCED = re.compile(r"`{3,}+\w*+(.*[^`])`{3,}+", re.DOTALL)
_JSON_ESCAPE = re.compile(r'(\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))|\\')
_JSON5_ESCAPE = re.compile(r"""(\\(?:u[0-9a-fA-F]{4}|["'\\/bfnrt]))|\\""")


class BadJson(BranchworkError):
    """The text holds no usable JSON value."""


def loads(text: str) -> Any:
    """Parse strict JSON, or JSON with a fence, raw newlines, unknown escapes, bare keys or trailing commas."""
    text = text.strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    try:
        return clean(_parse(text))
    except RecursionError:
        raise BadJson("it is nested too deeply") from None


def dumps(value: Any) -> str:
    try:
        return to_json(value).decode()  # Six times as fast as json.dumps, but it refuses a lone surrogate.
    except ValueError:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def clean(value: Any, *, lenient: bool = False, depth: int = 0) -> Any:
    """Mend lone surrogates. What JSON cannot carry safely is an error or, if `lenient`, null."""
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, dict | list) and depth >= MAX_DEPTH:
        problem = "it is nested too deeply"
    elif isinstance(value, dict):
        return {encodable(key): clean(item, lenient=lenient, depth=depth + 1) for key, item in value.items()}
    elif isinstance(value, list):
        return [clean(item, lenient=lenient, depth=depth + 1) for item in value]
    elif isinstance(value, float) and not math.isfinite(value):
        problem = "it holds a number that is not finite"
    elif isinstance(value, int) and abs(value) >= MAX_INTEGER:
        problem = "it holds a number of over 100 digits"
    else:
        return value
    if lenient:
        return None
    raise BadJson(problem)


def _parse(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except ValueError as error:
        reason = one_line(str(error), 120)
    try:
        return json.loads(_keep_backslashes(text, _JSON_ESCAPE), strict=False)
    except ValueError:
        if len(text) > MAX_JSON5_CHARACTERS:
            raise BadJson(reason) from None
    import json5

    try:
        return json5.loads(_keep_backslashes(text, _JSON5_ESCAPE), strict=False)
    except ValueError:
        raise BadJson(reason) from None


def _keep_backslashes(text: str, escapes: re.Pattern[str]) -> str:
    r"""Double each backslash that starts no escape: json5 would turn the pattern `\d+` into `d+`."""
    return escapes.sub(lambda match: match[1] or "\\\\", text)


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_dicts(value: Any) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def as_str(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 10**9 else 0
