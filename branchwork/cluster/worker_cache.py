"""What a worker keeps between activities, to save time. All of it can be dropped and made again from the journal."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from branchwork.config.masking import masked
from branchwork.config.settings import Settings
from branchwork.config.sources import Loaded
from branchwork.data_structure.run.state import RunState
from branchwork.journal.records import Records
from branchwork.workflow.branching import settings_of
from branchwork.workflow.options import Options
from branchwork.workflow.services import Services, open_local_services, open_services

_KEPT_STATES = 500
_IDLE_SECONDS = 60


class States:
    """Each run is folded once, and then followed."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._states: dict[str, RunState] = {}

    def latest(self, run: str) -> RunState:
        # Taken out while it changes, so that a fault leaves no half-applied state behind.
        if state := self._states.pop(run, None):
            self._records.catch_up(state)
        else:
            state = self._records.state(self._records.find(run))
        if state.status == "running":
            self._states[run] = state
        if len(self._states) > _KEPT_STATES:
            del self._states[next(iter(self._states))]
        return state


class _Opened:
    """One run's services. They have a task of their own, since MCP's client must be closed where it was opened."""

    def __init__(self, loaded: Loaded, options: Options) -> None:
        self.users = 0
        self.timer: asyncio.TimerHandle | None = None
        self.ready: asyncio.Future[Services] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._hold(loaded, options))

    async def _hold(self, loaded: Loaded, options: Options) -> None:
        for warning in loaded.warnings:
            options.notify(warning)
        try:
            async with open_local_services(loaded.settings, options) as kit, open_services(kit, options) as services:
                self.ready.set_result(services)
                await asyncio.Event().wait()
        except Exception as error:
            if not self.ready.done():
                self.ready.set_exception(error)


class OpenServices:
    """Models, sandboxes and MCP servers, for the runs at work here and for up to `most_idle` that just were."""

    def __init__(self, own: Settings, most_idle: int, notify: Callable[[str], None]) -> None:
        self._own, self._most_idle, self._notify = own, most_idle, notify
        self._opened: dict[tuple[str, int], _Opened] = {}
        self._closing: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def of(self, state: RunState) -> AsyncIterator[Services]:
        key = state.id, state.turn
        if key not in self._opened:
            options = Options(notify=lambda text: self._notify(f"Run {state.id}: {text}"))
            self._opened[key] = _Opened(settings_for(state, self._own), options)
        opened = self._opened[key]
        if opened.timer:
            opened.timer.cancel()
        opened.users += 1
        try:
            yield await asyncio.shield(opened.ready)
        finally:
            opened.users -= 1
            if not opened.users:
                opened.timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._close, key)
                idle = [each for each, other in self._opened.items() if not other.users]
                if state.status != "running" or (opened.ready.done() and opened.ready.exception()):
                    self._close(key)
                elif len(idle) > self._most_idle:
                    self._close(idle[0])

    async def close(self) -> None:
        for key in list(self._opened):
            self._close(key)
        await asyncio.gather(*self._closing, return_exceptions=True)

    def _close(self, key: tuple[str, int]) -> None:
        if opened := self._opened.pop(key, None):
            if opened.timer:
                opened.timer.cancel()
            opened.task.cancel()
            self._closing.add(opened.task)
            opened.task.add_done_callback(self._closing.discard)


def settings_for(state: RunState, own: Settings) -> Loaded:
    """The run's settings, with the worker's key, and the worker's endpoint and model where the run names none."""
    stored = state.settings
    flags: dict[str, object] = {"home": own.home}
    if stored.get("base_url") in (None, masked(own.base_url)):
        flags |= {"base_url": own.base_url, "api_version": stored.get("api_version") or own.api_version}
        flags["model"] = stored.get("model") or own.model
    loaded = settings_of(state, flags)
    key = loaded.settings.api_key
    if own.base_url and loaded.settings.base_url == own.base_url:
        key = own.api_key
    elif own.base_url and key == own.api_key:  # That key is for the worker's own endpoint.
        key = None
    keys = {name: each for name, each in loaded.settings.keys.items() if not (own.base_url and each == own.api_key)}
    return replace(loaded, settings=loaded.settings.model_copy(update={"api_key": key, "keys": keys}))
