"""Pictures that an endpoint refuses, and what a long series of them costs."""

import json
import re

import pytest

import branchwork
from branchwork.data_structure.messages import Message, Picture
from branchwork.testing import call
from tests.models.hosted import FORMATS, Anthropic, sse
from tests.models.support import error, exchange, work
from tests.scripts import script, split, submit, subtask

TOO_LARGE = error(
    400, "messages.2.content.0.tool_result.content.1.image: dimensions exceed max allowed size: 8000 pixels"
)


def looked(*names):
    """A reply that asked for these pictures, and its results."""
    asked = Message(role="assistant", calls=tuple(call("look").model_copy(update={"id": name}) for name in names))
    pictures = ((name, Picture(media_type="image/png", data=f"PIC{name}")) for name in names)
    return asked, *(Message(role="tool", content="ok", call_id=name, pictures=(each,)) for name, each in pictures)


def shown(seen):
    return re.findall(r"PIC(\w+)", json.dumps(seen.body))


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        ("messages", TOO_LARGE),
        ("chat", error(400, "Bad request")),
        ("chat", error(500, "Failed to load image or audio file")),
        ("responses", sse({"type": "error", "code": "image_parse_error", "message": "Broken."})),
    ],
)
def test_one_bad_picture_is_left_out_and_the_others_are_shown(api, refusal):
    first, second = looked("a"), looked("b", "bad", "c")
    requests = work(*first), work(*first, *second), work(*first, *second, *looked("d"))
    done = exchange(lambda seen: refusal if "bad" in shown(seen) else "ok", *requests, serve=FORMATS[api], api=api)
    assert [shown(seen) for seen in done.seen[-2:]] == [["a", "b", "c"], ["a", "b", "c", "d"]]
    assert json.dumps(done.seen[-1].body).count("endpoint refused it") == 1
    assert done.model.mode(True) == "tools"


@pytest.mark.parametrize("refusal", [error(400, "Too many images"), error(413, "Request too large")])
def test_old_pictures_make_room_where_an_endpoint_takes_few(refusal):
    old = (*looked("a"), *looked("b"), *looked("c"))
    done = exchange(lambda seen: refusal if len(shown(seen)) > 2 else "ok", work(*old), work(*old, *looked("d")))
    assert [shown(seen) for seen in done.seen] == [["a", "b", "c"], ["c"], ["c", "d"]]


def test_a_rejection_for_another_cause_costs_no_picture():
    request = work(*looked("a"))
    done = exchange([error(400, "Bad request")] * 2 + ["ok"], request, request)
    assert ("rejected the request" in str(done.results[0]), shown(done.seen[-1])) == (True, ["a"])


def test_a_long_series_of_pictures_is_read_from_the_cache(workspace, put):
    names = [put(f"{number}.png", b"\x89PNG\r\n\x1a\n" + bytes([number]) * 5_000).name for number in range(24)]
    replies = iter([*(call("read_file", path=name) for name in names), submit()])
    with Anthropic(script(plan=split(subtask("Look")), execute=lambda seen: next(replies))) as server:
        fields = {"base_url": server.url, "model": "m", "api": "messages", "context_window": 200_000}
        usage = branchwork.run("Look", workspace=workspace, **fields).usage_by_ability["task_execution"]
    assert (usage.calls, usage.cached_tokens > 0.9 * usage.prompt_tokens) == (25, True)
