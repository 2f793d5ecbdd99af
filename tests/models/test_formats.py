"""What is particular to each provider's format."""

import json
from dataclasses import replace
from functools import partial

import pytest

from branchwork.data_structure.messages import Message, Picture
from branchwork.models.base import ContextOverflow
from branchwork.testing import Raw, call
from tests.models.hosted import FORMATS, Anthropic, OpenAI
from tests.models.support import after, calls, error, exchange, listing, plan, work

claude = partial(exchange, serve=Anthropic, api="messages")
READ = call("read_file", path="a")
THINKING = ("adaptive", "enabled", "disabled", "between_tools")


def described(max_tokens=64_000, **kinds):
    thinking = {"types": {kind: {"supported": kind in kinds} for kind in THINKING}}
    entry = {"id": "m", "max_input_tokens": 150_000, "max_tokens": max_tokens, "capabilities": {"thinking": thinking}}
    return {"/v1/models/m": Raw(body=entry)}


def test_claudes_reply_goes_back_with_its_thinking_and_in_its_order():
    done = claude([["First.", READ, "Second.", READ], "ok"], work(), after, api_key="sk-ant-key", seed=1)
    blocks = done.seen[1].body["messages"][1]["content"]
    assert [block["type"] for block in blocks] == ["thinking", "text", "tool_use", "text", "tool_use"]
    assert (blocks[0]["thinking"], blocks[3]["text"], len(done.seen)) == ("Let me see.", "Second.", 2)
    assert done.seen[0].headers["x-api-key"] == "sk-ant-key"


@pytest.mark.parametrize(
    ("effort", "routes", "thinking", "level", "room"),
    [
        (None, described(adaptive=True), {"type": "adaptive"}, None, 64_000),
        ("max", described(128_000, adaptive=True), {"type": "adaptive"}, "max", 128_000),
        ("minimal", {}, {"type": "adaptive"}, "low", 32_000),
        ("none", {}, {"type": "disabled"}, None, 32_000),
        ("none", described(adaptive=True, between_tools=True), {"type": "between_tools"}, None, 64_000),
        ("none", described(adaptive=True), {"type": "adaptive"}, "low", 64_000),
        (None, described(enabled=True), None, None, 64_000),
        ("high", described(8_000, enabled=True), {"type": "enabled", "budget_tokens": 6_000}, None, 8_000),
        ("high", described(), None, None, 64_000),
    ],
)
def test_claude_is_asked_for_the_thinking_that_it_has(effort, routes, thinking, level, room):
    done = claude([call("PLAN")], plan(), routes=routes, effort=effort)
    body = done.seen[0].body
    assert (body.get("thinking"), body.get("output_config", {}).get("effort")) == (thinking, level)
    assert (body["max_tokens"], done.model.context_window) == (room, 150_000 if routes else 32_000)
    assert ("tool_choice" in body) == (thinking in (None, {"type": "disabled"}))


def test_what_an_older_claude_rejects_is_changed():
    script = [
        error(400, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for m"),
        error(400, "adaptive thinking is not supported on this model"),
        error(400, "This model does not support the effort parameter."),
        "ok",
    ]
    done = claude(script, effort="high")
    assert (done.seen[-1].body["max_tokens"], done.seen[-1].body.keys() & {"thinking", "output_config"}) == (
        8192,
        set(),
    )
    assert "rejects the field output_config" in done.notes[-1]


@pytest.mark.parametrize(
    ("words", "thinking"),
    [
        (
            '"thinking.type.disabled" is not supported for this model. Use "thinking.type.between_tools".',
            "between_tools",
        ),
        ('"thinking.type.disabled" is not supported for this model.', "adaptive"),
    ],
)
def test_a_claude_that_refuses_to_stop_thinking_thinks_as_little_as_it_can(words, thinking):
    done = claude([error(400, words), "ok"], effort="none")
    assert done.seen[1].body["thinking"] == {"type": thinking}
    assert any("cannot stop thinking" in note for note in done.notes) == (thinking == "adaptive")


def test_the_reason_for_claudes_refusal_is_shown():
    def spoil(events):
        details = {"type": "refusal", "category": "cyber", "explanation": "It could enable harm."}
        events[-2]["delta"] |= {"stop_reason": "refusal", "stop_details": details}
        return events

    done = claude([READ], serve=partial(Anthropic, spoil=spoil))
    assert done.reply.message.content == "cyber: It could enable harm"
    assert "cyber: It could enable harm" in done.notes[-1]


def test_a_claude_whose_maximum_is_not_listed_is_asked_for_the_largest():
    done = claude([error(400, "max_tokens is too large"), "ok"], model="claude-next")
    assert [seen.body["max_tokens"] for seen in done.seen] == [128_000, 64_000]


def test_the_output_limit_rises_after_a_cut_reply():
    cut = {"content": [], "stop_reason": "max_tokens", "usage": {"input_tokens": 9, "output_tokens": 32_000}}
    assert [seen.body["max_tokens"] for seen in claude([Raw(body=cut), "ok"], work(), work()).seen] == [32_000, 64_000]


GROQ = listing({"id": "m", "context_window": 131_072, "max_completion_tokens": 65_536})


@pytest.mark.parametrize(
    ("refusal", "limit"),
    [
        (error(400, "`max_completion_tokens` must be less than or equal to `16384`"), 16_384),
        (error(413, "Request too large on tokens per minute (TPM): Limit 8000, Requested 66000"), None),
        (error(400, "Unknown field: max_completion_tokens"), None),
    ],
)
def test_the_maximum_that_groq_lists_is_asked_for_until_it_is_refused(refusal, limit):
    done = exchange([refusal, "one", "two"], work(), work(), routes=GROQ)
    assert [seen.body.get("max_completion_tokens") for seen in done.seen] == [65_536, limit, limit]
    assert done.model.context_window == 131_072


def test_the_users_own_output_limit_stands_alone():
    body = exchange(["ok"], routes=GROQ, extra_body={"max_tokens": 5}).seen[0].body
    assert (body["max_tokens"], "max_completion_tokens" in body) == (5, False)


def test_claude_gets_pictures_from_the_user_and_in_results():
    pictures = (Picture(media_type="image/png", data="AAAA"),)
    asked = Message(role="assistant", calls=(READ.model_copy(update={"id": "functions.read:0"}),))
    result = Message(role="tool", call_id="functions.read:0", pictures=pictures)
    turns = claude(["ok"], work(Message(role="user", pictures=pictures), asked, result)).seen[0].body["messages"]
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    assert image.items() <= turns[0]["content"][-1].items()
    assert (turns[2]["content"][0]["content"], turns[1]["content"][0]["id"]) == ([image], "functions_read_0")


@pytest.mark.parametrize(("reason", "problem"), [("max_tokens", "cut"), ("refusal", "filtered")])
def test_claudes_unfinished_reply_holds_no_call(reason, problem):
    def spoil(events):
        events[-2]["delta"]["stop_reason"] = reason
        return events

    reply = claude([READ], serve=partial(Anthropic, spoil=spoil)).reply
    assert (reply.problem, calls(reply)) == (problem, [])


def test_claudes_cache_is_found_after_a_reply_with_many_calls():
    long = Message(role="user", content="word " * 2_000)

    def following(reply):
        return work(long, *after(reply).messages[2:])

    first, second = (reply.usage for reply in claude([[READ] * 15, "ok"], work(long), following).results)
    assert (first.cached_tokens, second.cached_tokens) == (0, first.prompt_tokens)


def test_thinking_that_no_longer_fits_the_conversation_is_dropped_and_later_thinking_is_kept():
    kept = []

    def changed(reply):
        kept.extend(after(reply).messages[2:])
        return replace(work(), messages=(Message(role="user", content="Another opening."), *kept))

    done = claude([READ, READ, "ok"], work(), changed, changed)
    assert (done.reply.message.content, len(done.seen)) == ("ok", 4)
    assert [turn["content"][0]["type"] for turn in done.seen[3].body["messages"][1::2]] == ["tool_use", "thinking"]


def test_a_refusal_of_the_history_that_nothing_mends_is_not_retried_for_ever():
    refusal = error(400, "Invalid `signature` in `thinking` block")
    done = claude([READ, *[refusal] * 9], work(), after)
    assert ("rejected the request" in str(done.reply), len(done.seen)) == (True, 5)
    assert "You called read_file: a" in done.seen[3].text


def test_all_that_openai_gave_goes_back():
    server = OpenAI([["First.", READ, "Second."], "ok"])
    outputs = []

    def following(reply):
        outputs.extend(server.output)
        return after(type(reply).model_validate_json(reply.model_dump_json()))

    done = exchange([], work(), following, serve=lambda script, routes: server, api="responses")
    assert done.seen[1].body["input"][2:-1] == outputs
    assert '"phase": "commentary"' in json.dumps(outputs)


@pytest.mark.parametrize(
    ("api", "field", "value"),
    [
        ("chat", "reasoning_effort", "high"),
        ("responses", "reasoning", {"effort": "high"}),
        ("messages", "output_config", {"effort": "high"}),
    ],
)
def test_effort_is_sent_in_each_formats_own_field(api, field, value):
    assert exchange(["ok"], serve=FORMATS[api], api=api, effort="high").seen[0].body[field] == value


@pytest.mark.parametrize(
    ("words", "window"),
    [
        (
            "Trying to keep the first 111490 tokens when context the overflows. However, the model is loaded with "
            "context length of only 16384 tokens, which is not enough.",
            16_384,
        ),
        ("The number of tokens to keep is greater than the context length (n_keep: 10247 >= n_ctx: 4096).", 4_096),
        ("Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)", 7_424),
    ],
)
def test_lm_studios_overflows_are_recognised(words, window):
    done = exchange([Raw(400, {"error": words})])
    assert (type(done.reply), done.model.context_window) == (ContextOverflow, window)


def test_lm_studios_window_is_that_of_the_loaded_instance():
    loaded = {"key": "m", "max_context_length": 131_072, "loaded_instances": [{"config": {"context_length": 9_000}}]}
    routes = listing({"id": "m", "owned_by": "organization_owner"}) | {"/api/v1/models": Raw(body={"models": [loaded]})}
    assert exchange(["ok"], routes=routes).model.context_window == 9_000
