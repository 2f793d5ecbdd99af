"""Runs that the release paused, or that were interrupted anywhere before that, go on to the end."""

import os

import pytest

import branchwork
from tests.release.support import (
    ANSWER,
    FINISHED,
    FIXTURES,
    adder,
    events_of,
    files_in,
    kind_of,
    model_of,
    restore,
)

MODES = ("tools", "text")
STAGES = ("plan", "execute", "judge", "reflect", "refine", "answer")


@pytest.fixture
def resume(workspace, monkeypatch):
    """Resumes after an event, holds the run to its right end, and gives the requests that it took."""
    monkeypatch.chdir(workspace)

    def resume(mode, seq=None, **keywords):
        model = model_of(mode, adder(workspace))
        result = branchwork.resume(restore(mode, workspace, seq), model=model, **keywords)
        status = "done" if mode == "tools" else "unverified"  # The other is a small model, and has no check.
        assert (result.status, result.answer, files_in(workspace)) == (status, ANSWER, FINISHED), result.message
        assert result.files.created == ("total.txt",)
        return model.requests

    return resume


def test_a_run_paused_in_tools_mode_resumes_at_its_answer(resume):
    first = resume("tools")[0]
    assert kind_of(first) == "words"
    assert "The file is written." in first.text  # The answer that had failed its check.


@pytest.mark.parametrize("mode", MODES)
def test_a_paused_run_resumes_with_a_copy_of_the_released_templates(resume, mode):
    assert resume(mode, prompts=FIXTURES / "prompts-v1", functions=FIXTURES / "functions-v1")


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("mode", MODES)
def test_the_stored_briefing_of_each_stage_reaches_the_model(resume, mode, stage):
    began = next(event for event in events_of(mode) if event["type"] == "began" and event["stage"] == stage)
    first = resume(mode, began["seq"])[0]
    looks_like = {"reflect": "words", "answer": "words", "refine": "plan" if mode == "text" else "refine"}
    assert kind_of(first) == looks_like.get(stage, stage)
    telling = {"judge": "result", "reflect": "failure", "refine": "lesson", "answer": "results"}.get(stage, "task")
    assert began["briefing"][telling].strip() in first.text


def cuts():
    """Within the first tool call and at the first failure, or with EVERY_CUT=1 after every event."""
    for mode in MODES:
        events = events_of(mode)[:-1]
        chosen = [next(each for each in events if each["type"] == kind) for kind in ("call_started", "task_failed")]
        for event in events if os.environ.get("EVERY_CUT") else chosen:
            yield pytest.param(mode, event["seq"], id=f"{mode}-{event['seq']}-{event['type']}")


@pytest.mark.parametrize(("mode", "seq"), list(cuts()))
def test_a_run_interrupted_after_an_event_resumes(resume, mode, seq):
    assert resume(mode, seq)
