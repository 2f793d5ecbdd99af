"""The routes that only read: runs, their steps, prompts, diffs, files and reports."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse

from branchwork.data_structure.run.events import FileChanges
from branchwork.report import prose
from branchwork.report.write import render_report
from branchwork.web import schemas
from branchwork.web.changes import diff_of, snapshot_left_by
from branchwork.web.files import Files
from branchwork.web.launcher import Launcher
from branchwork.web.prompt import prompt_for
from branchwork.web.reader import Reader
from branchwork.web.stream import Stream, overview_of
from branchwork.workflow.branching import workspace_in
from branchwork.workspace.files.folder import Folder

MOST_STEPS = 200

At = Annotated[int | None, Query(ge=1, description="Go back to just after this event.")]
FilePath = Annotated[str, Query(min_length=1, max_length=4_096, description="Relative to the run's workspace.")]
OnlyPath = Annotated[str | None, Query(min_length=1, max_length=4_096, description="Give only this file.")]
LeftBy = Annotated[str | None, Query(description="As this subtask left it; 0 is the run. By default, as it is now.")]


def reading_routes(reader: Reader, launcher: Launcher, closing: Callable[[], bool]) -> APIRouter:
    router = APIRouter()

    def files(run: str, task: str | None, at: int | None) -> Files:
        snapshot = None if task is None else snapshot_left_by(reader.detached(run, at), task, latest=at is None)
        workspace = Path(reader.row(run).workspace)
        with reader.records(run) as records:
            branch = records.branch_of(run)
        return Files(Folder(workspace_in(branch) if branch else workspace, reader.home), reader.home, snapshot)

    @router.get("/runs")
    def list_runs(search: Annotated[str, Query(max_length=1_000)] = "") -> schemas.Overview:
        """The latest runs of every workspace, newest first, and how this server's own launches are going.

        With `search`, only runs that have each of its words in their goal, id or workspace.
        """
        return overview_of(reader, launcher, search)

    @router.get("/stream", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}})
    def stream(run: str | None = None, last_event_id: Annotated[int | None, Header(ge=0)] = None) -> Response:
        """Server-sent events: `overview` (an Overview), `run` (a RunView, whose id is its `seq`) and `problem`."""
        messages = Stream(reader, launcher, run, last_event_id).messages(closing)
        return StreamingResponse(messages, media_type="text/event-stream")

    @router.get("/runs/{run}")
    def read_run(run: str, at: At = None) -> schemas.RunView:
        """The start of its id is enough."""
        return reader.view(reader.whole_id(run), at)

    @router.get("/runs/{run}/tasks/{task}/activity")
    def read_activity(
        run: str, task: str, at: At = None, limit: Annotated[int, Query(ge=1, le=MOST_STEPS)] = 50
    ) -> schemas.Activity:
        """A subtask's last steps: model calls, tool results, verdicts. The goal's id is 0."""
        return reader.activity(run, task, at, limit)

    @router.get("/runs/{run}/prompts/{seq}")
    def read_prompt(run: str, seq: int) -> schemas.Prompt:
        """What the model was asked, for the reply that is the event `seq`."""
        with reader.before_reply(run, seq) as (state, replied):
            return prompt_for(state, replied)

    @router.get("/runs/{run}/tasks/{task}/files")
    def list_changed_files(run: str, task: str, at: At = None) -> FileChanges:
        return reader.changed_files(run, task, at)

    @router.get("/runs/{run}/tasks/{task}/diff")
    def read_diff(run: str, task: str, at: At = None, path: OnlyPath = None) -> schemas.Diff:
        return diff_of(reader.home, reader.detached(run, at), task, at is None, path)

    @router.get("/runs/{run}/file")
    def read_file(run: str, path: FilePath, task: LeftBy = None, at: At = None) -> schemas.FileText:
        return files(run, task, at).text_of(path)

    @router.get("/runs/{run}/download", response_class=Response)
    def download_file(run: str, path: FilePath, task: LeftBy = None, at: At = None) -> Response:
        return _attachment(Path(path).name, files(run, task, at).bytes_of(path))

    @router.get("/runs/{run}/report", response_class=Response)
    def download_report(run: str, format: Literal["html", "md"] = "html") -> Response:
        reader.row(run)
        with launcher.records() as records:
            return _attachment(f"branchwork-{run}.{format}", render_report(records, run, format).encode())

    @router.post("/markdown")
    def parse_markdown(request: schemas.MarkdownRequest) -> list[prose.Element | str]:
        """The text as elements that are safe to show."""
        return prose.parse(request.text)

    return router


def _attachment(name: str, content: bytes) -> Response:
    """Of no particular type, so that no browser runs it."""
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, 200, headers, "application/octet-stream")
