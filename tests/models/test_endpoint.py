import asyncio
import socket
import time
import traceback
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from email.utils import formatdate

import pytest

from branchwork.data_structure.messages import Message
from branchwork.errors import ProviderError, UsageError
from branchwork.models import backoff, client
from branchwork.models.address import Address
from branchwork.models.pool import open_models
from branchwork.testing import Raw, ScriptedServer
from tests.models.support import error, exchange, said, settings, work

KEY = "sk-test-0123456789"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_DELAY", 0.001)


@pytest.fixture(params=[{}, {"api": "messages"}], ids=["openai", "anthropic"])
def route(request):
    """Settings for each SDK's client."""
    return request.param


def with_pool(use, **fields):
    async def main():
        async with open_models(settings(model="m", **fields), lambda note: None) as pool:
            return await use(pool, pool.for_ability("any"))

    return asyncio.run(main())


@pytest.mark.parametrize(
    "fault",
    [
        error(429, "You exceeded your per-minute quota."),
        error(500, "Oops"),
        Raw(502, "<html>Bad gateway</html>"),
        error(402, "This request would exceed your available credits", {"Retry-After": "0"}),
        error(402, "Retry after in-flight requests settle", metadata={"reason": "in_flight_budget_exhausted"}),
        Raw(drop=True),
        Raw(body='{"choi', headers={"Content-Length": "99", "Connection": "close"}),
        error(200, "Overloaded", code=503),
        Raw(body={"choices": []}),
        Raw(body={"choices": [{"finish_reason": "error"}]}),
        Raw(body=""),
        Raw(body="<html>Sign in</html>"),
    ],
)
def test_a_passing_fault_is_retried_and_a_lasting_one_ends_in_one_line(fault, route):
    done = exchange([fault, "ok", fault, fault, fault], work(), work(), max_retries=2, **route)
    assert done.results[0].message.content == "ok"
    assert isinstance(done.reply, ProviderError)
    assert "keeps failing" in str(done.reply)
    assert len(done.seen) == 5


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (error(401, f"Incorrect API key provided:\n{KEY}\x1b[2J"), "refused the API key"),
        (Raw(400, [{"error": {"message": f"API key not valid: {KEY}"}}]), "refused the API key"),
        (error(200, f"No auth for {KEY}", code=401), "refused the API key"),
        (error(402, "Pay up"), "no credit"),
        (error(429, "You exceeded your quota", code="insufficient_quota"), "no credit"),
        (error(400, "Insufficient Balance"), "no credit"),
        (error(429, "Empty", code="credit_balance_exhausted"), "no credit"),
        (error(429, "Over", details={"error_code": "enforced_spend_limit_reached"}), "reached its spend limit"),
        (error(429, "Over", code="project_spend_limit_exceeded", type="insufficient_quota"), "its spend limit"),
        (error(403, "Blocked", code="misalignment_policy_violation"), "under its safety policy"),
        (error(429, f"Slow down, {KEY}", {"Retry-After": "90000"}), "Resume in 25.0 hours"),
        (error(400, f"Odd header: Bearer {KEY}"), "rejected the request"),
        (Raw(307, headers={"Location": "/v1/other/chat/completions"}), "--base-url"),
    ],
)
def test_what_waiting_cannot_mend_fails_at_once_without_the_key(response, words, route):
    done = exchange([response], api_key=KEY, **route)
    assert isinstance(done.reply, ProviderError)
    assert words in str(done.reply)
    assert str(done.reply).isprintable()
    assert KEY not in "".join(traceback.format_exception(done.reply))
    assert len(done.seen) == 1


def test_a_server_that_is_not_there_fails_quickly(route):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(ProviderError, match=f"Cannot connect to {url}"):
            with_pool(lambda pool, model: model.complete(work()), base_url=url, max_retries=100, **route)


def test_the_deadline_covers_a_reply_that_trickles(route):
    async def trickle(reader, writer):
        if (await reader.readline()).startswith(b"POST"):
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
            while not writer.is_closing():
                writer.write(b" ")
                await asyncio.sleep(0.01)
        writer.close()

    async def main():
        async with await asyncio.start_server(trickle, "127.0.0.1", 0) as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
            async with open_models(settings(base_url=url, model="m", request_timeout=0.1, **route), print) as pool:
                await pool.for_ability("any").complete(work())

    with pytest.raises(ProviderError, match=r"no whole reply in 0\.1 s.*request_timeout"):
        asyncio.run(main())


def test_a_reply_has_a_size_limit(monkeypatch, route):
    monkeypatch.setattr(client, "MAX_RESPONSE_BYTES", 2**20)
    assert "over 1 MB" in str(exchange(["x" * 2**20], max_retries=0, **route).reply)
    assert "over 1 MB" in str(exchange([Raw(500, "x" * 2**21)], max_retries=0, **route).reply)


def test_retry_after_holds_back_every_call():
    times = []

    def script(seen):
        times.append(time.monotonic())
        return error(429, "Slow down", {"Retry-After": "0.3"}) if len(times) == 1 else "ok"

    async def use(pool, model):
        first = asyncio.create_task(model.complete(work()))
        while not model.endpoint._backoff._until:
            await asyncio.sleep(0.005)
        await asyncio.gather(first, (await pool.named("other")).complete(work()))

    with ScriptedServer(script) as server:
        with_pool(use, base_url=server.url)
    assert len(times) == 3
    assert min(times[1:]) - times[0] >= 0.3


def test_retry_after_is_read_in_each_form():
    assert backoff.retry_after({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert backoff.retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) == pytest.approx(60, abs=5)
    assert [backoff.retry_after({"retry-after": odd}) for odd in ("soon", "nan", "-1", "")] == [None] * 4


def at(seconds, form, zone=0):
    return (datetime.now(timezone(timedelta(hours=zone))) + timedelta(seconds=seconds)).strftime(form)


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        (lambda: "Rate limit reached. Please try again in 7m12.5s. Need more tokens?", 432),
        (lambda: "Your quota will reset after 2h3m.", 7_380),
        (lambda: "Please retry after 86 seconds.", 86),
        (lambda: "Limit reached; it resets in 1 hour and 30 minutes", 5_400),
        (lambda: at(7_500, "Your limit resets at %Y-%m-%dT%H:%M:%SZ"), 7_500),
        (lambda: at(7_500, "Try again after %Y-%m-%d %H:%M:%S +08:00", 8), 7_500),
        (lambda: at(7_500, "You will regain access on %Y-%m-%d at %H:%M:%S UTC."), 7_500),
        # With no zone, the wait ends at the next time that it could be in any.
        (lambda: at(7_500, "Usage limit reached for 5 hour. Your limit will reset at %Y-%m-%d %H:%M:%S", 8), 300),
        (lambda: at(900, "Your limit will reset at %Y-%m-%d %H:%M:%S", -7), 900),
        (lambda: "Your limit will reset at 2020-13-45 19:01:25; retry 3 samples later", 0),
    ],
)
def test_a_reset_time_in_an_errors_words_is_waited_for(monkeypatch, words, seconds):
    waits = []

    async def note(self):
        waits.append(max(0, self._until - time.monotonic()))

    monkeypatch.setattr(backoff.Backoff, "wait", note)
    assert exchange([error(429, words()), "ok"]).reply.message.content == "ok"
    assert waits[-1] == pytest.approx(seconds, abs=15)


def test_long_waits_use_up_the_runs_time_and_no_retry(monkeypatch):
    monkeypatch.setattr(backoff.Backoff, "wait", lambda self: asyncio.sleep(0))
    done = exchange(lambda seen: error(429, "Try again in 1h"), max_retries=1, max_time=4.5 * 3_600)
    assert (len(done.seen), "keeps failing" in str(done.reply)) == (5, True)


def test_a_request_that_is_never_answered_is_sent_again_and_then_given_up(route):
    done = exchange(
        [Raw(delay=60), "ok", Raw(delay=60), Raw(delay=60)], work(), work(), idle_timeout=0.2, max_retries=6, **route
    )
    assert done.results[0].message.content == "ok"
    assert "no answer in 1.6 s" in str(done.reply) and "idle_timeout" in str(done.reply)


def test_a_reply_that_does_not_stream_may_take_the_whole_deadline():
    done = exchange([replace(said("ok"), delay=0.3)], idle_timeout=0.01, extra_body={"stream": False})
    assert (done.reply.message.content, len(done.seen)) == ("ok", 1)


def test_a_server_on_the_local_network_is_told_from_a_hosted_one():
    hosts = ["127.0.0.1", "192.168.1.9", "gpu-box", "mac.local", "api.groq.com", "8.8.8.8"]
    assert [Address(f"http://{host}/v1").local for host in hosts] == [True] * 4 + [False] * 2


def test_interrupt_ends_a_wait():
    async def main(url):
        waiting = asyncio.Event()
        async with open_models(settings(base_url=url), lambda note: waiting.set()) as pool:
            task = asyncio.create_task(pool.for_ability("any").complete(work()))
            await waiting.wait()
            pool.interrupt()
            await task

    script = [error(429, "Slow down", {"Retry-After": "200"})]
    with ScriptedServer(script) as server, pytest.raises(ProviderError, match="Stopped while waiting"):
        asyncio.run(main(server.url))


@pytest.mark.parametrize("key", [None, f"{KEY}\n"])
def test_nothing_of_the_environment_is_sent(monkeypatch, key, route):
    names = "OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN"
    for name in (*names.split(), "ANTHROPIC_PROFILE", "ANTHROPIC_ORGANIZATION_ID", "ANTHROPIC_WORKSPACE_ID"):
        monkeypatch.setenv(name, "ambient")
    names = (
        "authorization Authorization X-Api-Key X-Key Content-Type OpenAI-Project anthropic-workspace-id anthropic-beta"
    )
    for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(variable, "\n".join(f"{name}: ambient" for name in names.split()))
    headers = exchange(["ok"], api_key=key, **route).seen[0].headers
    assert headers.get("authorization") == (f"Bearer {KEY}" if key else None if route else "Bearer no-key")
    assert headers["content-type"] == "application/json"
    assert "ambient" not in str(headers)


def test_a_providers_own_headers_win_over_the_environments(monkeypatch, route):
    own = {"X-Team": "own", "Authorization": "Basic own", "OpenAI-Organization": "own", "Anthropic-Beta": "own"}
    for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(variable, "X-Team: ambient\nx-team: ambient\nanthropic-beta: ambient")
    with ScriptedServer(["ok"]) as server:
        exchange([], model="corp:m", providers={"corp": {"base_url": server.url, "headers": own, **route}})
    assert {name: server.requests[0].headers[name.lower()] for name in own} == own


def test_only_openai_hears_of_the_organization(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    assert "org-1" not in str(exchange(["ok"], api_version="2025-04-01").seen[0].headers)
    monkeypatch.setattr("branchwork.models.address._OPENAI_HOST", ".127.0.0.1")
    assert exchange(["ok"]).seen[0].headers["openai-organization"] == "org-1"


def test_anthropics_client_sets_the_version():
    import anthropic

    headers = exchange(["ok"], api="messages", api_key=KEY).seen[0].headers
    assert headers["anthropic-version"] == anthropic.Anthropic(api_key=KEY).default_headers["anthropic-version"]


def test_openais_own_hosts_are_told_from_their_lookalikes():
    hosts = ["api.openai.com", "eu.api.openai.com", "myapi.openai.com", "api.openai.com.example"]
    assert [Address(f"https://{host}/v1").openai for host in hosts] == [True, True, False, False]


def test_the_environments_proxy_is_used_for_all_but_plain_loopback(monkeypatch, route):
    asked = []

    async def refuse(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async def ask(url):
        async with open_models(settings(base_url=url, model="m", api_key=KEY, **route), print) as pool:
            return await pool.for_ability("any").complete(work())

    async def main(url):
        async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
            for name in ("http_proxy", "https_proxy"):
                monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
            monkeypatch.setenv("no_proxy", "")
            assert ((await ask(url)).message.content, asked) == ("ok", [])
            await ask(url.replace("http:", "https:"))

    with ScriptedServer(["ok"]) as server, pytest.raises(ProviderError, match=r"Cannot connect.*403"):
        asyncio.run(main(server.url))
    assert asked[0].startswith("CONNECT 127.0.0.1:")
    assert KEY not in "".join(asked)


def test_a_query_in_the_base_url_is_sent(route):
    with ScriptedServer(["ok"]) as server:
        with_pool(lambda pool, model: model.complete(work()), base_url=f"{server.url}?code=a%2Bb", **route)
    assert server.requests[0].path == f"/v1/{route.get('api', 'chat/completions')}?code=a%2Bb"


def test_text_that_utf8_cannot_carry_is_still_sent():
    seen = exchange(["ok"], work(Message(role="user", content="caf\udce9 日本"))).seen[0]
    assert seen.last.endswith("caf? 日本")


def test_a_key_that_cannot_be_a_header_is_refused_unshown():
    with pytest.raises(UsageError, match="API key holds a character") as raised:
        exchange([], api_key="sk-sec\nret")
    assert "sk-sec" not in str(raised.value)


@pytest.mark.parametrize(
    ("api", "path"), [("chat", "/openai/deployments/m/chat/completions"), ("responses", "/openai/responses")]
)
def test_azure_gets_its_own_route_and_header(api, path):
    with ScriptedServer(["ok"]) as server:
        fields = {"base_url": server.url.removesuffix("/v1"), "api_key": KEY, "api_version": "2025-04-01", "api": api}
        with_pool(lambda pool, model: model.complete(work()), **fields)
    assert server.requests[0].path == f"{path}?api-version=2025-04-01"
    assert server.requests[0].headers["api-key"] == KEY


def test_azure_without_a_version_uses_the_v1_route():
    route = Address("https://example.openai.azure.com/").route("chat", "m")
    assert route == "https://example.openai.azure.com/openai/v1/chat/completions"


@pytest.mark.parametrize("url", ["localhost:8080", "ftp://a", "http://", "http://a:port", "http://[", "http://u:pw@a"])
def test_a_bad_url_is_a_usage_error(url):
    with pytest.raises(UsageError, match="The base URL"):
        Address(url)
