import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import branchwork
from branchwork.data_structure.pictures import without_pictures
from branchwork.errors import ProviderError, UsageError
from branchwork.models.local import serve
from branchwork.models.pool import open_models
from branchwork.testing import Raw, ScriptedModel, ScriptedServer
from tests.models.support import error, exchange, listing, settings, work
from tests.scripts import script, split, submit, subtask

ROOT = Path(__file__).parents[2]
OLLAMA = listing({"id": "m:latest", "owned_by": "library"})
SHOWN = {"capabilities": ["completion", "tools"], "model_info": {"llama.context_length": 131072}}
PROPS = {"default_generation_settings": {"n_ctx": 4096}, "chat_template_caps": {"supports_tools": False}}


def opened(model=None, /, notify=print, **fields):
    async def main():
        async with open_models(settings(**fields), notify, model) as pool:
            return pool

    return asyncio.run(main())


def test_abilities_get_their_own_models_and_share_by_name():
    with ScriptedServer([]) as server:
        pool = opened(base_url=server.url, api_key="sk-secret", models={"a": "big", "b": "big", "c": "scripted"})
    assert [pool.for_ability(ability).name for ability in "abcd"] == ["big", "big", "scripted", "scripted"]
    assert pool.for_ability("a") is pool.for_ability("b")
    assert pool.for_ability("c") is pool.for_ability("d")
    assert pool.describe().splitlines()[1] == (
        f"big for a, b ({server.url}, Chat Completions): "
        "plans in tools mode, works in tools mode, window of 32,000 tokens"
    )


def test_a_model_object_needs_no_endpoint():
    model = ScriptedModel([])
    pool = opened(model)
    assert pool.for_ability("any") is model


def test_a_model_name_needs_an_endpoint():
    with pytest.raises(UsageError, match="'gpt-4o' needs an endpoint"):
        opened(model="gpt-4o")


@pytest.mark.parametrize(
    ("routes", "kind", "words"),
    [
        (listing(*({"id": f"m{number:03}"} for number in range(300))), UsageError, "m000, m001.*m011 and 288 more"),
        ({"/v1/models": Raw(404, "<html>")}, UsageError, "lists no models"),
        ({"/v1/models": error(401, "Who?")}, ProviderError, "needs an API key"),
    ],
)
def test_an_endpoint_with_no_obvious_model_says_what_to_do(routes, kind, words):
    with pytest.raises(kind, match=words):
        exchange([], routes=routes, model=None)


@pytest.mark.parametrize(
    ("routes", "window", "mode"),
    [
        (listing({"id": "m", "max_model_len": 16384}), 16384, "tools"),
        (listing({"id": "m", "context_length": 64000, "supported_parameters": ["seed"]}), 64000, "text"),
        (listing({"id": "x.gguf", "owned_by": "llamacpp"}) | {"/props": Raw(body=PROPS)}, 4096, "text"),
        (listing({"id": "m", "owned_by": "llamacpp", "meta": {"n_ctx_train": 8192}}), 8192, "tools"),
        (OLLAMA | {"/api/show": Raw(body=SHOWN)}, 4096, "tools"),
        (OLLAMA | {"/api/show": Raw(body={"capabilities": [], "parameters": "num_ctx   9000"})}, 9000, "text"),
        (OLLAMA | {"/api/show": Raw(501)}, 32000, "tools"),
        (listing({"id": "m", "context_length": "big"}, {"id": 3}), 32000, "tools"),
        ({"/v1/models": Raw(body="<html>")}, 32000, "tools"),
        ({"/v1/models": Raw(drop=True)}, 32000, "tools"),
    ],
)
def test_the_endpoint_is_asked_for_the_window_and_tool_support(routes, window, mode):
    done = exchange(["ok"], routes=routes)
    assert (done.model.context_window, done.reply.mode) == (window, mode)


def test_ollamas_small_default_is_warned_of_before_the_first_call():
    routes = OLLAMA | {"/api/show": Raw(body=SHOWN)}
    with ScriptedServer([], routes=routes) as server:
        opened(base_url=server.url, notify=(notes := []).append)
    assert "OLLAMA_CONTEXT_LENGTH" in notes[0]


def test_ollamas_window_is_read_again_once_the_model_is_loaded():
    loaded = {"models": []}

    def script(seen):
        loaded["models"].append({"name": "m:latest", "context_length": 32768})
        return "ok"

    routes = OLLAMA | {"/api/show": Raw(body=SHOWN), "/api/ps": Raw(body=loaded)}
    assert exchange(script, routes=routes).model.context_window == 32768


@pytest.mark.parametrize(
    ("model", "window", "guessed"),
    [
        ("gpt-4o", 128_000, False),
        ("anthropic/claude-haiku-4-5", 200_000, False),
        ("gemini-2.5-flash", 200_000, False),
        ("claude-unheard-of", 128_000, True),
        ("my-own", 32_000, True),
    ],
)
def test_a_window_that_the_endpoint_does_not_give_is_looked_up_or_said_to_be_a_guess(model, window, guessed):
    done = exchange(["ok"], model=model)
    assert (done.model.context_window, any("is a guess" in note for note in done.notes)) == (window, guessed)


def test_a_very_large_window_is_used_only_if_it_is_asked_for():
    routes = listing({"id": "m", "context_length": 1_000_000})
    assert exchange(["ok"], routes=routes).model.context_window == 200_000
    assert exchange(["ok"], routes=routes, context_window=500_000).model.context_window == 500_000


def test_the_window_in_the_settings_wins():
    done = exchange(["ok"], routes=listing({"id": "m", "max_model_len": 16384}), context_window=5000)
    assert done.model.context_window == 5000


def test_a_cost_cap_needs_a_price():
    with pytest.raises(UsageError, match="needs a price for 'scripted'"):
        opened(ScriptedModel([]), max_cost=1)
    with pytest.raises(UsageError, match="needs a price for 'my-own'"):
        exchange([], max_cost=1, model="my-own")
    done = exchange(["ok"], max_cost=1, model="gpt-4o")
    assert done.model.cost(1_000, 1_000) == pytest.approx(0.0125)
    assert done.reply.usage.cost > 0
    assert exchange(["ok"], model="gpt-oss-20b").reply.usage.cost is None


def test_with_nothing_set_the_embedded_model_is_served_once(monkeypatch):
    events = []

    @asynccontextmanager
    async def serve_local(name, notify, context_window):
        events.append(name)
        fields = {"context_window": 8192, "native_tools": False, "extra_body": {"temperature": 0.2, "max_tokens": 9}}
        yield SimpleNamespace(base_url=server.url, api_key="random", name="small", **fields)
        events.append("stopped")

    async def main():
        async with open_models(settings(models={"a": "local"}, extra_body={"temperature": 1}), print) as pool:
            assert await pool.named("local") is pool.for_ability("a") is pool.for_ability("b")
            return await pool.for_ability("a").complete(work(prefill="```python\n"))

    monkeypatch.setattr(serve, "serve_local", serve_local)
    with ScriptedServer(["print(1)"]) as server:
        reply = asyncio.run(main())
    body = server.requests[0].body
    assert events == ["local", "stopped"]
    assert (body["temperature"], body["max_tokens"], server.requests[0].last) == (1, 9, "```python\n")
    assert (reply.model, reply.mode, reply.usage.cost) == ("small", "text", 0)


def test_a_program_with_a_providers_key_still_gets_the_embedded_model_with_a_hint(monkeypatch):
    @asynccontextmanager
    async def serve_local(name, notify, context_window):
        fields = {"context_window": 8192, "native_tools": False, "extra_body": {}}
        yield SimpleNamespace(base_url="http://127.0.0.1:1/v1", api_key="random", name="small", **fields)

    monkeypatch.setattr(serve, "serve_local", serve_local)
    pool = opened(keys={"GEMINI_API_KEY": "set"}, notify=(notes := []).append)
    assert (pool.for_ability("any").name, "pass --model gemini" in notes[0]) == ("small", True)


def test_the_embedded_models_own_defaults_yield_to_a_retry_and_to_a_short_reply(monkeypatch):
    @asynccontextmanager
    async def serve_local(name, notify, context_window):
        fields = {"context_window": 8192, "native_tools": False, "extra_body": {"temperature": 0.2, "max_tokens": 900}}
        yield SimpleNamespace(base_url=server.url, api_key="random", name="small", **fields)

    async def main():
        async with open_models(settings(), print) as pool:
            for request in (work(), work(sample=1, max_output=50)):
                await pool.for_ability("a").complete(request)

    monkeypatch.setattr(serve, "serve_local", serve_local)
    with ScriptedServer(["one", "two"]) as server:
        asyncio.run(main())
    assert [(seen.body["temperature"], seen.body["max_tokens"]) for seen in server.requests] == [(0.2, 900), (0.7, 50)]


@pytest.mark.parametrize(("api", "sdk"), [("chat", "openai"), ("messages", "anthropic")])
def test_only_the_sdk_that_an_endpoint_needs_is_loaded(api, sdk):
    code = f"""
import sys
from contextlib import suppress

def loaded():
    print("loaded", *sorted({{"openai", "anthropic", "genai_prices", "json5"}} & {{*sys.modules}}))

from branchwork.cli import main
sys.argv = ["branchwork", "--help"]
with suppress(SystemExit):
    main()
from tests.scripts import script, split, submit, subtask
from tests.models.support import exchange
loaded()
assert exchange(["ok"], api="{api}").seen
loaded()
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT)
    assert "Usage" in printed and printed.splitlines()[-2:] == ["loaded", f"loaded {sdk}"]


@pytest.mark.parametrize("declared", [{}, {"takes_pictures": True}])
def test_a_model_object_need_declare_no_capability(declared, workspace, put):
    scripted, shown = ScriptedModel(script(plan=split(subtask("Look")), execute=submit())), []

    async def complete(request):
        shown.extend(picture for message in request.messages for picture in message.pictures)
        return await scripted.complete(replace(request, messages=without_pictures(request.messages)))

    own = {"name": "own", "context_window": 32_000, "mode": scripted.mode, "cost": scripted.cost, "complete": complete}
    picture = put("a.png", b"\x89PNG\r\n\x1a\n")
    result = branchwork.run("Look", model=SimpleNamespace(**own, **declared), workspace=workspace, attach=picture)
    assert (result.status, bool(shown)) == ("done", bool(declared))


@pytest.mark.parametrize(("fields", "window"), [({}, 100_000), ({"context_window": 400_000}, 400_000)])
def test_the_window_stays_within_the_first_price_tier(fields, window):
    assert exchange(["ok"], model="claude-haiku-5-5", **fields).model.context_window == window
