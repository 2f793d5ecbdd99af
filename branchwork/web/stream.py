"""The one stream of server-sent events that keeps a page current."""

import time
from collections.abc import AsyncIterator, Callable, Iterator

from anyio import sleep, to_thread
from fastapi.sse import format_sse_event

from branchwork.data_structure.base import Record
from branchwork.errors import BranchworkError
from branchwork.web.launcher import Launcher
from branchwork.web.reader import NotFound, Reader
from branchwork.web.schemas import Choices, Overview, Problem
from branchwork.web.views import Pending

_POLL_SECONDS = 0.15


def overview_of(reader: Reader, launcher: Launcher, search: str = "") -> Overview:
    settings = launcher.settings
    # Launches are read first: one that says it is at work is then sure to be among the runs.
    return Overview(
        launches=launcher.launches(),
        runs=tuple(reader.rows(search)),
        workspace=str(settings.workspace.resolve()),
        defaults=Choices.model_construct(**settings.model_dump(include=set(Choices.model_fields))),
    )


class Stream:
    """Sends the overview, and a view of `run`, at the start and whenever either changes.

    A view is whole, so a client that was away needs only the next one. `after` is the last event that it saw.
    """

    def __init__(self, reader: Reader, launcher: Launcher, run: str | None, after: int | None) -> None:
        self._reader, self._launcher, self._run, self._after = reader, launcher, run, after
        self._overview: Overview | None = None
        self._sent: tuple[int, str | None, Pending] | None = None
        self._problem = ""

    async def messages(self, closing: Callable[[], bool]) -> AsyncIterator[bytes]:
        while not closing():
            began = time.monotonic()
            if news := await to_thread.run_sync(lambda: b"".join(self._news()), abandon_on_cancel=True):
                yield news
            # A big run is sent less often, so that watching it takes little from the work.
            wake = time.monotonic() + min(1.0, 4 * (time.monotonic() - began))
            await sleep(_POLL_SECONDS)
            while time.monotonic() < wake and not closing():
                await sleep(_POLL_SECONDS)

    def _news(self) -> Iterator[bytes]:
        try:
            overview = overview_of(self._reader, self._launcher)
            if overview != self._overview:
                self._overview = overview
                yield _message("overview", overview)
            if self._run:
                self._run = self._reader.whole_id(self._run)
                yield from self._run_news(self._run, overview)
        except BranchworkError as error:
            starting = any(launch.run_id == self._run for launch in self._launcher.launches())
            if str(error) != self._problem and not (starting and isinstance(error, NotFound)):
                self._problem, self._sent = str(error), None
                yield _message("problem", Problem(error=str(error), code=error.code))

    def _run_news(self, run: str, overview: Overview) -> Iterator[bytes]:
        # A driver that dies writes no event, nor does feedback that waits or an outage, so those count as news too.
        status = next((row.status for row in overview.runs if row.run_id == run), None)
        if (self._reader.latest(run), status, self._reader.pending(run)) != self._sent:
            view = self._reader.view(run, after=self._after)
            self._sent = (view.seq, status and view.overview.status, Pending(view.unread_feedback, view.waiting))
            self._after, self._problem = view.seq, ""
            yield _message("run", view, str(view.seq))


def _message(name: str, data: Record, id: str | None = None) -> bytes:
    return format_sse_event(event=name, data_str=data.model_dump_json(), id=id)
