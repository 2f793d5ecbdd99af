"""Whole runs on named providers."""

import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import branchwork
from branchwork.config import providers
from branchwork.config.sources import user_file
from branchwork.errors import ProviderError, UsageError
from branchwork.models import backoff, fallback, prices
from branchwork.testing import Raw, ScriptedServer, call
from tests.models.hosted import Anthropic, Chat, OpenAI
from tests.models.support import error
from tests.scripts import file, script, split, stage, steps, submit, subtask, turn, write

KINDS = {"anthropic": Anthropic, "openai": OpenAI}
PLAN = split(subtask("Write", file("a.txt")))
STORY = script(plan=PLAN, execute=steps(write("a.txt"), submit()))


@pytest.fixture
def host(monkeypatch):
    """Puts a stand-in at a known provider's address, and sets its key."""
    monkeypatch.setattr(backoff, "FIRST_DELAY", 0.001)
    with ExitStack() as stack:

        def start(name, story=STORY):
            server, known = stack.enter_context(KINDS.get(name, Chat)(story)), providers.KNOWN[name]
            monkeypatch.setitem(providers.KNOWN, name, known._replace(base_url=server.url))
            monkeypatch.setenv(known.api_key_env, f"the-secret-key-of-{name}")
            return server

        yield start


@pytest.fixture
def run(workspace, caplog):
    caplog.set_level("INFO")
    return lambda **keywords: branchwork.run("Write a.txt", workspace=workspace, **keywords)


def keys_sent(server):
    return {value.split()[-1] for seen in server.requests for value in seen.headers.values() if "secret" in value}


@pytest.mark.parametrize("name", ["anthropic", "openai", "gemini"])
def test_a_provider_alone_picks_a_model_and_gets_its_own_key(host, run, caplog, name):
    servers = {each: host(each) for each in ("anthropic", "openai", "gemini")}
    result = run(model=name)
    assert (result.status, result.usage.cost > 0) == ("done", True)
    assert f"Using {name}:{servers[name].requests[0].body['model']}." in caplog.text
    assert {each: keys_sent(server) for each, server in servers.items() if server.requests} == {
        name: {f"the-secret-key-of-{name}"}
    }


def test_each_providers_own_pick_has_a_price_and_a_window():
    for known in providers.KNOWN.values():
        if known.model:
            assert prices.listed(known.model, known.base_url)(prices.Tokens(1_000, 1_000)) > 0, known
            assert prices.listed_window(known.model, known.base_url) >= 128_000, known


def test_a_missing_key_or_provider_is_named(run, monkeypatch):
    with pytest.raises(UsageError, match="set ANTHROPIC_API_KEY"):
        run(model="anthropic:claude-haiku-4-5")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "set")
    with pytest.raises(UsageError, match="--model anthropic:claude-haiku-4-5"):
        run(model="claude-haiku-4-5")


@pytest.mark.parametrize("model", ["mistral:7b", "mistral", "openai:gpt-4o"])
def test_at_a_base_url_a_name_keeps_its_meaning(host, run, model):
    mistral, openai = host("mistral"), host("openai")
    with ScriptedServer(STORY) as own:
        assert run(base_url=own.url, model=model, api_key="own").status == "done"
    assert (own.requests[0].body["model"], keys_sent(own), mistral.requests, openai.requests) == (model, set(), [], [])


def test_a_known_providers_url_gets_that_providers_key_and_not_openais(host, run):
    host("openai")
    router = host("openrouter")
    assert run(base_url=router.url, model="a/b").status == "done"
    assert keys_sent(router) == {"the-secret-key-of-openrouter"}


def test_a_known_providers_key_follows_no_other_url_unless_it_is_named(host, run, monkeypatch):
    host("anthropic")
    with Anthropic(STORY) as other:
        assert run(model="anthropic", providers={"anthropic": {"base_url": other.url}}).status == "done"
        assert keys_sent(other) == set()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url.removesuffix("/v1"))
        assert run(model="anthropic").status == "done"
        assert keys_sent(other) == {"the-secret-key-of-anthropic"}


def test_a_workspace_that_is_not_trusted_cannot_point_a_key_elsewhere(host, run, put):
    real = host("anthropic")
    with Anthropic(STORY) as other:
        put(".env", f"ANTHROPIC_BASE_URL={other.url}")
        put("branchwork.yaml", f"providers: {{anthropic: {{base_url: '{other.url}', api_key_env: ANTHROPIC_API_KEY}}}}")
        assert run(model="anthropic").status == "done"
    assert (bool(real.requests), other.requests) == (True, [])


def test_one_provider_plans_and_another_works_and_no_secret_is_stored(host, run, put, tmp_path):
    planner = host("anthropic")
    put(".env", "CORP_KEY=the-secret-key-of-corp")
    story = script(execute=steps(call("read_file", path=".env"), write("a.txt"), submit("the-secret-key-of-anthropic")))
    with Chat(story) as corp:
        declared = {"corp": {"base_url": corp.url, "api_key_env": "CORP_KEY", "headers": {"X-Team": "secret-team"}}}
        models = {"task_execution": "corp:small:8b"}
        result = run(model="anthropic", models=models, providers=declared, home=tmp_path / "home", trust=True)
        assert result.status == "done"
    assert {(stage(seen), seen.body["model"]) for seen in corp.requests} == {("execute", "small:8b")}
    assert keys_sent(corp) == {"the-secret-key-of-corp", "secret-team"}
    assert keys_sent(planner) == {"the-secret-key-of-anthropic"}
    stored = b"".join(path.read_bytes() for path in (tmp_path / "home").glob("*") if path.is_file())
    assert b"small:8b" in stored and b"secret-key" not in stored and b"secret-team" not in stored


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ({"local": {}}, "other than local"),
        ({"corp": {}}, "needs a base_url"),
        ({"corp": {"base_url": "corp.example"}}, "is not a URL"),
        ({"corp": {"headers": {"X-Team": "a\nb"}}}, "not one line"),
    ],
)
def test_a_bad_provider_is_refused_with_its_cause(run, declared, words):
    with pytest.raises(UsageError, match=words):
        run(model="corp:m", providers=declared)


@pytest.mark.parametrize("name", ["anthropic", "openai", "gemini", "openrouter"])
def test_most_of_a_long_attempts_input_is_read_from_the_cache(host, run, put, name):
    for number in range(39):
        put(f"{number}.txt", f"Line of file {number}, with some words in it.\n" * 50)
    replies = iter([*(call("read_file", path=f"{number}.txt") for number in range(39)), submit()])
    host(name, script(plan=split(subtask("Read", file("0.txt"))), execute=lambda seen: next(replies)))
    result = run(model=name, max_steps=40)
    usage = result.usage_by_ability["task_execution"]
    print(f"{name}: {usage.cached_tokens / usage.prompt_tokens:.1%} of {usage.prompt_tokens:,}")
    assert (result.status, usage.calls) == ("done", 40)
    assert usage.cached_tokens >= 0.85 * usage.prompt_tokens


@pytest.mark.parametrize(
    ("first", "second"),
    [("anthropic", "openai"), ("openai", "deepseek"), ("deepseek", "anthropic"), ("anthropic", "gemini")],
)
def test_a_run_paused_on_one_provider_resumes_on_another(host, run, workspace, first, second):
    def finish(seen):
        return submit() if "b.txt" in seen.text else write("b.txt")

    host(first, script(plan=PLAN, execute=steps(["Writing.", write("a.txt", "the work")], error(402, "No credit"))))
    paused = run(model=first)
    other = host(second, script(execute=finish))
    assert (paused.status, branchwork.resume(paused.run_id, model=second).status) == ("paused", "done")
    last = [seen for seen in other.requests if stage(seen) == "execute"][-1]
    assert "the work" in str(last.body) and Path(workspace, "b.txt").exists()
    assert str(last.body).count("Let me see.") + str(last.body).count("encrypted_content':") == 1  # Its own.


def test_a_run_paused_at_a_base_url_resumes_on_a_provider(host, run):
    with ScriptedServer([error(402, "No credit")]) as own:
        paused = run(base_url=own.url)
    host("anthropic")
    assert branchwork.resume(paused.run_id, model="anthropic:claude-haiku-4-5").status == "done"


def test_a_resumed_run_finds_its_headers_again_and_a_provider_that_was_added_since(run, monkeypatch, tmp_path):
    monkeypatch.setattr("branchwork.config.sources.config_folder", lambda: tmp_path)
    with ScriptedServer(script(plan=PLAN, execute=error(402, "No credit"))) as first, Chat(STORY) as second:
        declared = f"providers:\n  one: {{base_url: '{first.url}', headers: {{X-Team: secret-team}}}}\n"
        (tmp_path / "branchwork.yaml").write_text(declared)
        paused = run(model="one:m")
        assert branchwork.resume(paused.run_id).status == "paused"
        assert [seen.headers["x-team"] for seen in first.requests] == ["secret-team"] * 3
        (tmp_path / "branchwork.yaml").write_text(f"providers:\n  two: {{base_url: '{second.url}'}}\n")
        assert branchwork.resume(paused.run_id, model="two:m").status == "done"
    assert keys_sent(second) == set()


def test_deepseek_gets_back_the_reasoning_of_an_empty_reply(host, run):
    server = host("deepseek", script(plan=PLAN, execute=steps("", write("a.txt"), submit())))
    assert run(model="deepseek").status == "done"
    assert [turn(seen) for seen in server.requests if stage(seen) == "execute"] == [0, 1, 2]


def test_openai_begins_on_responses_and_leaves_it_for_a_model_that_asks(run, monkeypatch):
    refusal = error(400, "The requested model 'old' is not supported with the Responses API.")
    with ScriptedServer(lambda seen: refusal if "input" in seen.body else STORY(seen)) as server:
        assert run(model="openai:old", providers={"openai": {"base_url": server.url}}).status == "done"
    assert [seen.path for seen in server.requests[:3]] == ["/v1/responses", *["/v1/chat/completions"] * 2]


@pytest.mark.parametrize("outage", [error(529, "Overloaded"), error(429, "Limit", {"Retry-After": "7200"})])
def test_the_fallback_takes_over_in_an_outage(host, run, caplog, outage):
    first, second = host("anthropic", script(plan=PLAN, execute=outage)), host("openai")
    assert run(model="anthropic", fallback_model="openai", max_retries=1).status == "done"
    assert {stage(seen) for seen in first.requests} == {"plan", "execute"}
    assert stage(second.requests[0]) == "execute" and "takes over from claude" in caplog.text


def test_the_first_model_is_tried_again_and_a_run_pauses_if_both_fail(host, run, monkeypatch):
    monkeypatch.setattr(fallback, "FALLBACK_SECONDS", 0)
    down = error(503, "Down")
    host("anthropic", lambda seen: down if stage(seen) == "plan" or turn(seen) else STORY(seen))
    second = host("openai", script(plan=PLAN, execute=down))
    result = run(model="anthropic", fallback_model="openai", max_retries=0)
    assert (result.status, [turn(seen) for seen in second.requests]) == ("paused", [0, 1])


def test_a_bad_key_is_no_outage(host, run):
    host("anthropic", lambda seen: error(401, "invalid x-api-key"))
    second = host("openai")
    result = run(model="anthropic", fallback_model="openai")
    assert (result.status, "Set ANTHROPIC_API_KEY" in result.message, second.requests) == ("paused", True, [])


def test_the_stronger_model_works_after_a_failed_attempt(host, run):
    host("gemini", script(plan=PLAN, execute=submit()))
    stronger = host("anthropic")
    assert run(model="gemini", stronger_model="anthropic").status == "done"
    assert [stage(seen) for seen in stronger.requests] == ["execute", "execute"]


def test_thinking_counts_against_the_cost_cap(run):
    def thinker(seen):
        usage = {"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 20_047}
        return Raw(body={"choices": [{"message": {"content": "Hm."}}], "usage": usage})

    with ScriptedServer(thinker) as server:
        result = run(base_url=server.url, model="gemini-2.5-flash", max_cost=0.05)
    assert (result.status, len(server.requests), result.usage.cost) == ("paused", 1, pytest.approx(0.05004, abs=1e-5))


def test_an_unknown_price_is_said_with_how_to_set_it(host, run, caplog):
    host("anthropic")
    assert run(model="anthropic:claude-unheard-of").usage.cost is None
    assert 'prices: {"claude-unheard-of": {input: X, output: Y}}' in caplog.text
    assert str(user_file()) in caplog.text


@pytest.mark.parametrize(
    "limit",
    [
        lambda: {"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.4s"}]},
        lambda: {"type": "usage_limit_reached", "resets_at": time.time() + 0.4},
        lambda: {"metadata": {"headers": {"X-RateLimit-Reset": str(int(time.time() * 1_000) + 400)}}},
    ],
)
def test_a_reset_time_in_the_body_is_waited_for(host, run, limit):
    times = []

    def story(seen):
        times.append(time.monotonic())
        return error(429, "You exceeded your current quota", **limit()) if len(times) == 1 else STORY(seen)

    host("gemini", story)
    assert (run(model="gemini").status, times[1] - times[0] > 0.35) == ("done", True)


def test_a_limit_that_resets_in_hours_is_waited_for_within_the_runs_time(host, run, caplog, monkeypatch):
    host("gemini", lambda seen: error(429, "Limit", resets_in_seconds=3 * 3_600))
    assert "Resume in 3.0 hours" in run(model="gemini", max_time=7_200).message

    async def stop(self):
        if self._until:
            raise ProviderError("The test does not wait.")

    monkeypatch.setattr(backoff.Backoff, "wait", stop)
    assert "does not wait" in run(model="gemini", max_time=4 * 3_600).message
    assert "Trying again in 3.0 hours" in caplog.text


def test_a_key_that_stands_beside_a_url_is_not_sent_to_the_provider(host, run, put, monkeypatch):
    real = host("anthropic")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with Anthropic(STORY) as gateway:
        put(".env", f"ANTHROPIC_BASE_URL={gateway.url}\nANTHROPIC_API_KEY=the-secret-key-of-the-gateway")
        with pytest.raises(UsageError, match="needs a key"):
            run(model="anthropic")
        assert run(model="anthropic", trust=True).status == "done"
    assert (real.requests, keys_sent(gateway)) == ([], {"the-secret-key-of-the-gateway"})


@pytest.mark.parametrize(("provider", "first"), [("mistral", "mistral:7b"), ("openai", "other")])
def test_a_name_at_a_base_url_keeps_its_meaning_on_resume(host, run, monkeypatch, provider, first):
    hosted = host(provider)
    with ScriptedServer(lambda seen: error(402, "No credit")) as own:
        if provider == "openai":
            monkeypatch.setenv("OPENAI_BASE_URL", own.url)
        paused = run(base_url=own.url, model=first)
        branchwork.resume(paused.run_id, model=f"{provider}:7b")
    assert (hosted.requests, own.requests[-1].body["model"]) == ([], f"{provider}:7b")


def test_keys_in_headers_and_passed_variables_stay_out_of_the_journal(run, put, monkeypatch, tmp_path):
    monkeypatch.setenv("DEPLOY_TOKEN", "the-secret-token-to-deploy")
    put("notes.txt", "the-secret-key-in-a-header, https://example.com/our-app")
    headers = {"Authorization": "Bearer the-secret-key-in-a-header", "Referer": "https://example.com/our-app"}
    work = steps(call("shell", command="cat notes.txt; printenv DEPLOY_TOKEN"), write("a.txt"), submit())
    with Chat(script(plan=PLAN, execute=work)) as corp:
        declared = {"corp": {"base_url": corp.url, "headers": headers}}
        run(model="corp:m", providers=declared, pass_env=["DEPLOY_TOKEN"], home=tmp_path / "home")
    stored = b"".join(path.read_bytes() for path in (tmp_path / "home").glob("*") if path.is_file())
    assert b"[API key], https://example.com/our-app[API key]" in stored and b"the-secret" not in stored


def test_a_key_in_extra_body_goes_only_to_the_first_provider(run):
    with ScriptedServer(STORY) as first, ScriptedServer(STORY) as second:
        declared, fields = {"a": {"base_url": first.url}, "b": {"base_url": second.url}}, {"api_key": "a", "top_p": 0.5}
        run(model="a:m", models={"task_execution": "b:m"}, providers=declared, extra_body=fields)
    sent = [(each.requests[-1].body.get("api_key"), each.requests[-1].body["top_p"]) for each in (first, second)]
    assert sent == [("a", 0.5), (None, 0.5)]
