"""The routes that act. Each leaves a letter in a run's inbox, or hands a run to the launcher."""

import time
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query

from branchwork.data_structure.questions import Response
from branchwork.data_structure.result import way_back
from branchwork.data_structure.run.state import RunState
from branchwork.errors import UsageError
from branchwork.journal import undo
from branchwork.journal.records import Records
from branchwork.web import schemas
from branchwork.web.launcher import Launcher
from branchwork.web.reader import Reader
from branchwork.workflow import ending, skipping
from branchwork.workflow.branching import undoing_on_branch
from branchwork.workflow.runner import Retry

_POLL_SECONDS = 0.05

Wait = Annotated[bool, Query(description="Return once the run is going again. If it cannot, that is the error.")]


def acting_routes(reader: Reader, launcher: Launcher, closing: Callable[[], bool]) -> APIRouter:
    router = APIRouter()

    def outcome(launch: schemas.Launch, wait: bool) -> schemas.Launch:
        while wait and launch.phase == "starting" and not closing():
            time.sleep(_POLL_SECONDS)
            launch = next((each for each in launcher.launches() if each.run_id == launch.run_id), launch)
        if wait and launch.error:
            raise UsageError(launch.error, code=launch.code)
        return launch

    @router.post("/runs", status_code=202)
    def start_run(request: schemas.StartRequest) -> schemas.Launch:
        """Returns at once. The launch, in the overview, says whether the run could begin."""
        return launcher.start(request, reader.row(request.after) if request.after else None)

    @router.post("/reviews", status_code=202)
    def start_review(request: schemas.ReviewRequest) -> schemas.Launch:
        """Hunt for faults in a change in the server's workspace. A review is a run."""
        return launcher.review(request)

    @router.post("/runs/{run}/resume", status_code=202)
    def resume_run(run: str, budgets: schemas.Budgets | None = None, wait: Wait = False) -> schemas.Launch:
        return outcome(launcher.resume(reader.row(run), budgets or schemas.Budgets()), wait)

    @router.post("/runs/{run}/retry", status_code=202)
    def retry_subtask(run: str, request: schemas.RetryRequest, wait: Wait = False) -> schemas.Launch:
        """A new attempt at a subtask of a run that has ended."""
        retry = Retry(request.task, request.note, request.revert)
        with reader.records(run) as records:
            retry.check(records.state(run))
        return outcome(launcher.resume(reader.row(run), request, retry), wait)

    @router.post("/runs/{run}/respond", status_code=204)
    def respond(run: str, request: schemas.RespondRequest, wait: Wait = False) -> None:
        """Review the plan, answer a question or give an approval.

        A run that is not being driven is resumed. If it cannot be, the response is withdrawn.
        """
        response = Response(
            action=request.action, text=request.text, edits=request.edits, assumptions=request.assumptions
        )
        with reader.records(run) as records:
            _check_response(records, reader.detached(run, None), request)
            driven = records.respond(run, request.question, response)
        # A driver that has just paused still holds its lock for a moment.
        if (row := reader.row(run)).status == "paused" or not driven:
            outcome(launcher.resume(row, schemas.Budgets()), wait)

    @router.post("/runs/{run}/steer", status_code=204)
    def steer_run(run: str, request: schemas.SteerRequest) -> None:
        """Feedback for the planner. A paused run reads it when it is resumed."""
        with reader.records(run) as records:
            records.steer(run, request.message)

    @router.post("/runs/{run}/skip", status_code=204)
    def skip_subtask(run: str, request: schemas.SkipRequest) -> None:
        """Drop a subtask. A run that is not at work is left paused."""
        with reader.records(run) as records:
            skipping.skip(records, run, request.task)

    @router.post("/runs/{run}/pause", status_code=204)
    def pause_run(run: str) -> None:
        with reader.records(run) as records:
            records.pause(run)

    @router.post("/runs/{run}/cancel", status_code=204)
    def cancel_run(run: str) -> None:
        """End a run as failed. A start or resume that has not begun yet is only given up."""
        if not launcher.abandon(run):
            with reader.records(run) as records:
                ending.cancel(records, run)

    @router.post("/runs/{run}/undo")
    def undo_changes(run: str, request: schemas.UndoRequest) -> schemas.Undone:
        """Take back what the run, or one subtask, changed in the workspace. Other changes stay."""
        reader.row(run)
        with launcher.records() as records, undoing_on_branch(records, state := records.state(run)):
            restored = undo.undo(records, state, request.task)
        left = (*restored.not_kept, *restored.staying, *restored.failed)
        return schemas.Undone(not_undone=left, way_back=way_back(run, restored.saved))

    return router


def _check_response(records: Records, state: RunState, request: schemas.RespondRequest) -> None:
    if (question := state.questions.get(request.question)) is None:
        return
    if question.kind == "ask" and not request.text.strip():
        raise UsageError("the answer is blank: type one first")
    if question.id in records.responses(state.id):
        raise UsageError("another response came first, so this one was not used; if the run has stopped, resume it")
