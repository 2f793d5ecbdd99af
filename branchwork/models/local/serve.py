"""The embedded model as an OpenAI-compatible endpoint on loopback."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from branchwork.errors import ProviderError, UsageError, missing_extra
from branchwork.models.local.header import Header, read_header
from branchwork.models.local.machine import prompt_cache_mib, usable_cores
from branchwork.models.local.process import ServerProcess
from branchwork.models.local.reporter import Reporter
from branchwork.models.local.store import find_weights
from branchwork.threads import in_background

# Memory is set aside for the whole window, so a model's full one can cost more than its weights.
DEFAULT_WINDOW = 16_384
MAX_OUTPUT_TOKENS = 1024


@dataclass(frozen=True)
class LocalServer:
    base_url: str
    api_key: str = field(repr=False)
    name: str
    """The model in use."""
    spec: str
    """A `--model` value that picks this model again."""
    context_window: int
    native_tools: bool
    """Whether the chat template takes tools. If not, the server drops them silently."""
    extra_body: dict[str, Any]
    """Request defaults that suit the model."""


@asynccontextmanager
async def serve_local(
    name: str, notify: Callable[[str], None], context_window: int | None = None
) -> AsyncIterator[LocalServer]:
    """Serve `local`, `local:REPO` or `local:FILE.gguf` for the length of the block, fetching it first if need be.

    `notify` gets lines for the user, always on the event loop's thread.
    """
    if not all(find_spec(module) for module in ("xllamacpp", "gguf", "numpy", "huggingface_hub")):
        raise missing_extra("local", "The embedded model")
    if context_window is not None and not 0 < context_window < 2**31:
        raise UsageError(
            f"A context window of {context_window} tokens is out of range. Leave it unset for the default."
        )
    with closing(Reporter(notify)) as reporter:
        weights = await in_background(lambda: find_weights(name, reporter))
    header = await in_background(lambda: read_header(weights.path))
    window = context_window or DEFAULT_WINDOW
    if header.trained_window and window > header.trained_window:
        window = header.trained_window
        if context_window:
            notify(f"{weights.name} was trained on {window:,} tokens of context; using that, not {context_window:,}.")

    api_key = secrets.token_urlsafe(32)
    process = ServerProcess(
        {
            "path": str(weights.path),
            "name": weights.name,
            "api_key": api_key,
            "context_window": window,
            "threads": usable_cores(),
            "prompt_cache_mib": prompt_cache_mib(),
        }
    )
    try:
        facts = await process.ready()
        async with _explaining_a_crash(process, notify):
            yield LocalServer(
                base_url=f"{facts['address']}/v1",
                api_key=api_key,
                name=weights.name,
                spec=weights.spec,
                context_window=min(window, facts["context_window"]),
                native_tools=facts["native_tools"],
                extra_body=_request_defaults(header),
            )
    finally:
        process.end()


@asynccontextmanager
async def _explaining_a_crash(process: ServerProcess, notify: Callable[[str], None]) -> AsyncIterator[None]:
    """A client only sees its connection refused: give the cause at once, and in place of the client's error."""

    async def watch() -> None:
        notify(str(await process.failure("crashed")))

    watcher = asyncio.create_task(watch())
    try:
        yield
    except ProviderError as error:
        if process.ended:
            raise await process.failure("crashed") from error
        raise
    finally:
        watcher.cancel()


def _request_defaults(header: Header) -> dict[str, Any]:
    defaults: dict[str, Any] = {"temperature": 0.2, "max_tokens": MAX_OUTPUT_TOKENS}
    # On a CPU, thinking would take minutes a call and use up the output cap.
    defaults["chat_template_kwargs"] = {"enable_thinking": False}
    if header.architecture.startswith("qwen3"):
        # As its model card asks: at a low temperature it repeats itself without end.
        defaults |= {"temperature": 0.7, "top_p": 0.8, "top_k": 20, "min_p": 0, "presence_penalty": 1.5}
    return defaults
