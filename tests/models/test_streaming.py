import asyncio
import copy
from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import branchwork
from branchwork.data_structure.messages import Message
from branchwork.errors import ProviderError
from branchwork.models import backoff, client
from branchwork.models.base import Outage
from branchwork.models.faults import Fault
from branchwork.models.pool import open_models
from branchwork.models.wire import chat, chat_stream, messages, responses
from branchwork.testing import Raw, call
from tests.models.hosted import FORMATS, sse
from tests.models.support import calls, error, exchange, native, settings, work

REPLY = ["Reading it, 日本.", call("read_file", path="a.txt"), call("shell")]
every_format = pytest.mark.parametrize("api", FORMATS)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_DELAY", 0.001)


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


@every_format
def test_text_is_shown_as_it_comes_and_the_reply_is_whole(api):
    texts = []
    reply = exchange([REPLY], work(on_text=texts.append), serve=FORMATS[api], api=api).reply
    assert (texts, reply.message.content) == (["Reading", REPLY[0]], REPLY[0])
    assert calls(reply) == [("read_file", {"path": "a.txt"}), ("shell", {})]
    assert (reply.usage.completion_tokens, reply.usage.estimated) == (50, False)


FIELDS = "type index delta text message usage content_block partial_json response output item choices finish_reason"
FIELDS += " tool_calls function name arguments id reasoning_details content signature"
KINDS = "message_stop content_block_start content_block_delta response.completed response.output_item.done text stop"
ODD = st.recursive(
    st.none() | st.integers(-1, 2) | st.sampled_from(KINDS.split()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=4),
)


@given(st.lists(ODD | ODD.map(lambda delta: {"choices": [{"delta": delta, "finish_reason": "stop"}]}), max_size=6))
def test_events_of_any_shape_give_a_reply_or_a_fault(events):
    async def read(gather, parse):
        async def stream():
            for event in copy.deepcopy(events):
                yield event

        return parse(await gather(stream(), lambda text: None))

    for gather, wire in ((chat_stream.gather, chat), (responses.gather, responses), (messages.gather, messages)):
        with suppress(Fault):
            assert isinstance(asyncio.run(read(gather, wire.parse)).content, str)


@every_format
def test_a_stream_that_is_cut_anywhere_gives_no_call_and_is_asked_for_again(api):
    cuts = []

    def spoil(events):
        last = len(events) - (3 if api == "chat" else 1)  # The event that says the reply is whole.
        cuts.append(len(cuts) + 1)
        return events if cuts[-1] > last else events[: cuts[-1]]

    serve = partial(FORMATS[api], spoil=spoil)
    assert "broke off" in str(exchange([REPLY], serve=serve, api=api, max_retries=0).reply)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backoff, "LONGEST_DELAY", 0.001)
        done = exchange(lambda seen: REPLY, serve=serve, api=api, max_retries=50)
    assert len(done.seen) > 4
    assert calls(done.reply) == [("read_file", {"path": "a.txt"}), ("shell", {})]


@pytest.mark.parametrize(
    ("api", "event"),
    [
        ("messages", {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        ("responses", {"type": "error", "code": "server_error", "message": "Overloaded"}),
        ("responses", {"type": "response.failed", "response": {"error": {"message": "Overloaded"}}}),
        ("chat", {"error": {"code": 502, "message": "Overloaded"}}),
    ],
)
def test_an_error_inside_a_stream_is_that_error(api, event):
    assert "Overloaded" in str(exchange([sse(event)], api=api, max_retries=0).reply)


def test_an_event_that_cannot_be_read_spoils_the_reply():
    stream = sse(chunk(content="rm -r build"), '{"choi', chunk("stop", content="/tmp"))
    assert exchange([stream, "ok"]).reply.message.content == "ok"


@every_format
def test_one_json_body_is_a_good_answer_to_a_request_for_a_stream(api):
    done = exchange([call("read_file", path="a")], api=api)
    assert (done.seen[0].body["stream"], calls(done.reply)) == (True, [("read_file", {"path": "a"})])


@pytest.mark.parametrize(
    ("refusal", "left"),
    [
        (error(400, "Your organization must be verified to stream this model.", param="stream"), set()),
        (error(500, "Streaming is not supported with tools"), set()),
        (error(422, "Unknown field: stream_options"), {"stream"}),
        (sse(chunk(content="half"), "[DONE]"), set()),
    ],
)
def test_a_server_that_cannot_stream_is_no_longer_asked_to(refusal, left):
    done = exchange([refusal, "one", "two"], work(), work())
    assert [reply.message.content for reply in done.results] == ["one", "two"]
    assert [seen.body.keys() & {"stream", "stream_options"} for seen in done.seen[1:]] == [left, left]


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_whole_calls_in_a_stream_stay_apart_and_keep_their_own_fields(index):
    signed = native("read_file", '{"path": "a"}', "one", extra_content={"google": {"thought_signature": "s"}}, **index)
    stream = sse(chunk(tool_calls=[signed]), chunk("stop", tool_calls=[native("shell", "{}", "two", **index)]))
    reply = exchange([stream]).reply
    assert calls(reply) == [("read_file", {"path": "a"}), ("shell", {})]
    assert reply.message.calls[0].extra == {"extra_content": {"google": {"thought_signature": "s"}}}


A, B = '{"path": "a"}', '{"path": "b"}'


@pytest.mark.parametrize(
    ("pieces", "paths"),
    [
        ([("read_file", A), ("read_file", B)], "ab"),
        ([("read_file", {"path": "a"}), ("read_file", {"path": "b"})], "ab"),
        ([("read_file", ""), (None, A), ("read_file", ""), (None, B[:4]), (None, B[4:])], "ab"),
        ([("read_file", A[:9]), ("read_file", A[9:]), ("read_file", "")], "a"),
        ([("read_file", '{"path": "a", "x": [{},'), (None, "{}]}")], "a"),
    ],
)
@pytest.mark.parametrize("id", ["", "call_0"])
def test_calls_at_one_index_with_no_id_to_tell_them_apart(pieces, paths, id):
    chunks = [chunk(tool_calls=[native(name, arguments, id, index=0)]) for name, arguments in pieces]
    reply = exchange([sse(*chunks, chunk("tool_calls"))]).reply
    assert [(name, arguments["path"]) for name, arguments in calls(reply)] == [("read_file", path) for path in paths]


@pytest.mark.parametrize("code", ["invalid_prompt", "bio_policy", "cyber_policy"])
@pytest.mark.parametrize("status", [200, 400, 403])
def test_a_policy_error_is_named_and_not_sent_again(code, status):
    failed = sse({"type": "response.failed", "response": {"error": {"code": code, "message": "Flagged."}}})
    done = exchange([failed if status == 200 else error(status, "Flagged.", code=code)], api="responses")
    assert (done.reply.problem, len(done.seen)) == ("filtered", 1)
    assert f"{code}: Flagged" in done.notes[-1]


def test_a_conversation_that_openai_stops_pauses_and_no_fallback_takes_it_over():
    stopped = sse({"type": "error", "code": "misalignment_policy_violation", "message": "Blocked."})
    done = exchange([stopped, "ok"], api="responses", fallback_model="other")
    assert isinstance(done.reply, ProviderError) and not isinstance(done.reply, Outage)
    assert ("Review what the run has done" in str(done.reply), len(done.seen)) == (True, 1)


def test_a_broken_stream_is_priced_by_the_counts_at_its_start():
    lost, cuts = [], iter([None, -1, None])
    request = work(Message(role="user", content="word " * 4_000), on_lost=lost.append)
    serve = partial(FORMATS["messages"], spoil=lambda events: events[: next(cuts)])
    price = {"m": {"input": 10, "output": 0, "cache_read": 1}}
    whole = exchange(lambda seen: "ok", request, request, serve=serve, api="messages", prices=price).reply.usage
    assert whole.cached_tokens == whole.prompt_tokens
    assert [(each.cached_tokens, each.cost, each.estimated) for each in lost] == [
        (whole.cached_tokens, whole.cost, True)
    ]


def test_openrouters_reasoning_is_joined_with_its_signature():
    kind = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    secret = {"type": "reasoning.encrypted", "index": 0, "data": "x"}
    details = [kind | {"text": "Let "}, kind | {"text": "me."}, kind | {"signature": "s"}, secret, secret]
    stream = sse(*(chunk(reasoning_details=[detail]) for detail in details), chunk("stop", content="ok"))
    joined = kind | {"text": "Let me.", "signature": "s"}
    assert exchange([stream]).reply.message.extra == {"reasoning_details": [joined, secret, secret]}


def test_a_stream_is_read_whatever_its_content_type_and_wherever_a_character_is_split():
    body = ": waiting\r\n\r\n" + sse(chunk(content="\ud83d"), chunk("stop", content="\ude00")).body.rstrip()
    assert exchange([Raw(body=body)]).reply.message.content == "😀"


def test_a_stream_has_a_size_limit(monkeypatch):
    monkeypatch.setattr(client, "MAX_STREAM_BYTES", 2**20)
    assert "over 1 MB" in str(exchange([sse(chunk("stop", content="x" * 2**20))], max_retries=0).reply)


def paced(*pieces, **fields):
    """The reply of a server that sends these texts, waits these seconds, and then keeps the connection open."""

    async def answer(reader, writer):
        if (await reader.readline()).startswith(b"POST"):
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            for piece in pieces:
                writer.write(piece.encode()) if isinstance(piece, str) else await asyncio.sleep(piece)
            await reader.read()
        writer.close()

    async def main():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
            async with open_models(settings(base_url=url, model="m", max_retries=0, **fields), print) as pool:
                return await pool.for_ability("any").complete(work())

    return asyncio.run(main())


def test_a_stream_that_falls_silent_meets_the_idle_deadline():
    with pytest.raises(ProviderError, match=r"idle_timeout of 0\.1 s"):
        paced(sse(chunk(content="a")).body, idle_timeout=0.1)


def test_a_slow_start_and_a_stream_that_is_kept_alive_do_not():
    end = sse(chunk("stop", content="ok"), "[DONE]").body
    assert paced(0.7, *[": alive\n\n", 0.05] * 14, end, idle_timeout=0.6).message.content == "ok"


@every_format
def test_streams_that_are_cut_count_against_the_budget(api, workspace):
    budget = {"prices": {"m": {"input": 0, "output": 1_000}}, "max_cost": 1.5}
    with FORMATS[api](lambda seen: "word " * 800, spoil=lambda events: events[: -3 if api == "chat" else -1]) as server:
        result = branchwork.run("Talk", base_url=server.url, model="m", api=api, workspace=workspace, **budget)

    assert (result.status, len(server.requests), result.usage.calls) == ("paused", 2, 2)
    assert "--max-cost" in result.message and result.usage.estimated
