import asyncio
import json
import shutil
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from branchwork.errors import ProviderError, UsageError
from branchwork.models.local.reporter import Reporter
from branchwork.models.local.store import DEFAULT, find_weights
from branchwork.threads import in_background


async def finding(name, notify=lambda line: None):
    with closing(Reporter(notify)) as reporter:
        return await in_background(lambda: find_weights(name, reporter))


def find(name):
    lines = []
    return asyncio.run(finding(name, lines.append)), lines


def downloads(hub):
    return [(path.split("/")[-1], span) for method, path, span in hub.requests if method == "GET" and "resolve" in path]


def test_the_default_is_announced_and_only_its_q4_k_m_is_fetched(hub, tiny_gguf):
    hub.repos[DEFAULT] = {"m-Q8_0.gguf": b"x", "m-Q4_0.gguf": b"x", "m-Q4_K_M.gguf": tiny_gguf.read_bytes()}
    weights, lines = find("local")
    assert (weights.spec, weights.path.read_bytes()) == (f"local:{DEFAULT}", tiny_gguf.read_bytes())
    assert lines[0].startswith(f"Downloading {DEFAULT} (0.0 MB)")
    assert lines[-1] == "Downloading: 100%"
    assert downloads(hub) == [("m-Q4_K_M.gguf", None)]


def test_weights_are_converted_once_and_then_need_no_hub(hub, cache, tiny_files, tiny_gguf):
    hub.repos[DEFAULT] = tiny_files
    weights, _ = find("local")
    assert [path for path in cache.rglob("*") if path.stat().st_size] == [weights.path]
    assert weights.path.read_bytes() == tiny_gguf.read_bytes()
    hub.requests.clear()
    assert find("local") == find(weights.spec) == (weights, [])
    assert hub.requests == []


def test_an_outage_with_an_empty_cache_is_named(hub):
    hub.status = 503
    with pytest.raises(ProviderError, match=f"failed on {DEFAULT} .HTTP 503"):
        find("local")


def test_a_cancelled_download_returns_at_once_and_leaves_nothing_behind(hub, cache, tiny_gguf):
    whole = tiny_gguf.read_bytes()
    half = len(whole) // 2
    hub.repos["a/b"] = {"m.gguf": whole}
    released, send = threading.Event(), hub.send
    hub.send = lambda stream, body: (stream.write(body[: half + 100]), released.wait(60))

    async def interrupt():
        task = asyncio.create_task(finding("local:a/b", lambda line: "50%" in line and task.cancel()))
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(interrupt())
    assert not list(cache.rglob("*.gguf"))
    hub.send = send
    released.set()
    assert find("local:a/b")[0].path.read_bytes() == whole
    assert [path.name for path in cache.rglob("*") if path.stat().st_size] == ["a--b.gguf"]


def test_a_dropped_connection_is_continued(hub, tiny_gguf):
    whole = tiny_gguf.read_bytes()
    hub.repos["a/b"] = {"m.gguf": whole}
    hub.send = lambda stream, body: stream.write(body[:1000] if body == whole else body)
    assert find("local:a/b")[0].path.read_bytes() == whole
    assert downloads(hub) == [("m.gguf", None), ("m.gguf", "bytes=1000-")]


def test_a_damaged_download_is_deleted(hub, cache, tiny_gguf):
    hub.repos["a/b"] = {"m.gguf": tiny_gguf.read_bytes()}
    hub.send = lambda stream, body: stream.write(body[:-4] + b"oops")
    with pytest.raises(ProviderError, match="damaged"):
        find("local:a/b")
    assert not list(cache.rglob("*.gguf"))


def test_two_at_once_download_once(hub, tiny_gguf):
    hub.repos["a/b"] = {"m.gguf": tiny_gguf.read_bytes()}

    async def both():
        return await asyncio.gather(finding("local:a/b"), finding("local:a/b"))

    first, second = asyncio.run(both())
    assert first == second
    assert len(downloads(hub)) == 1


def test_a_full_disk_is_noticed_before_downloading(hub, monkeypatch):
    hub.repos["a/b"] = {"m.gguf": bytes(300_000)}
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100_000))
    with pytest.raises(UsageError, match=r"needs 0\.3 MB .* has 0\.1 MB free"):
        find("local:a/b")
    assert downloads(hub) == []


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub, tiny_files):
    hub.repos["a/b"] = tiny_files | {"config.json": json.dumps({"architectures": ["Bert"]}).encode()}
    with pytest.raises(UsageError, match="Cannot use a/b: only the Llama"):
        find("local:a/b")
    assert ("model.safetensors", None) not in downloads(hub)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (None, "refused a/b"),
        ({"README.md": b"hello"}, "neither a GGUF file"),
        ({"m.gguf": b"<html>"}, "not a GGUF file"),
        ({"m-Q4_K_M-00001-of-00002.gguf": b"x"}, "no single GGUF file"),
    ],
)
def test_an_unusable_repository_is_explained_and_not_cached(hub, cache, files, message):
    hub.repos = {"a/b": files} if files else {}
    with pytest.raises(UsageError, match=message):
        find("local:a/b")
    assert not [path for path in cache.rglob("*") if path.stat().st_size]


@pytest.mark.parametrize("name", ["local:", "local:name", "local:../x", "local:a/b/c", "local:a--b/c", "a/b"])
def test_a_bad_name_lists_the_forms(hub, name):
    with pytest.raises(UsageError, match="local:OWNER/REPO"):
        find(name)
