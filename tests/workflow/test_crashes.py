"""A run is crashed at every event boundary, and nothing unfit gets into its journal."""

import asyncio
import os
import shutil
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from pydantic import SecretStr

from branchwork.config.disk import replacing
from branchwork.config.secrets import HIDDEN
from branchwork.config.sources import default_home
from branchwork.data_structure.conversation import UNKNOWN_OUTCOME
from branchwork.data_structure.messages import Function
from branchwork.data_structure.run import events as ev
from branchwork.journal.records import Records
from branchwork.journal.scrubbing import scrubbed
from branchwork.journal.sqlite import FILE_NAME, SqliteJournal
from branchwork.testing import ScriptedModel, call
from branchwork.tools.base import Tool
from branchwork.tools.typed import tool
from tests.scripts import script, steps, submit, subtask, write
from tests.workflow.scenarios import LEDGERS, Jittery, ending, events_of, ledger_script, plan, resume, start

KEY = "sk-proj-4fJ9qLm2Zx8Rw1Tb7Yc3Vn6Hd0Gs5KaPeUo"


class Crash(BaseException):
    pass


def crash_at(kind):
    def on_event(event, state):
        if isinstance(event, kind):
            raise Crash

    return on_event


@pytest.mark.timeout(600)  # It is some hundred runs.
def test_a_run_resumes_to_the_same_end_from_before_and_after_every_append(workspace, monkeypatch):
    """What is on disk at a moment is what a kill at that moment leaves, since no handler gets to run."""
    journal, append, images = default_home() / FILE_NAME, SqliteJournal.append, {}
    copies = default_home() / "work"

    def keep_image():
        files = {}
        for folder, _, names in (*os.walk(workspace), *os.walk(copies)):
            files[Path(folder)] = None
            for path in (Path(folder, name) for name in names if name.endswith((".log", "notes.json"))):
                with suppress(FileNotFoundError):
                    files[path] = path.read_text()
        with closing(sqlite3.connect(journal)) as db:
            if count := db.execute("SELECT count(*) FROM events").fetchone()[0]:
                logs = frozenset(pair for pair in files.items() if pair[0].suffix == ".log")
                images[count, logs] = db.serialize(), sorted(files.items())

    def watched(self, lease, events):
        keep_image()
        stored = append(self, lease, events)
        keep_image()
        return stored

    with monkeypatch.context() as patch:
        patch.setattr(SqliteJournal, "append", watched)
        # Starting a sandbox for each of them would be slow. benchmarks/kills.py kills runs that have one.
        first = start("Keep the books", workspace, Jittery(ledger_script(), seed=1), parallel=3, sandbox="none")
        expected = ending(first, workspace)
    whole = events_of(workspace)
    assert (expected["status"], expected["files"]) == ("done", LEDGERS)
    assert set(expected["finished"]) == {"1", "2", "2.1", "2.2", "3"}

    found_on_looking = set()
    for seed, ((count, _), (image, files)) in enumerate(images.items()):
        journal.write_bytes(image)
        shutil.rmtree(workspace)
        for path, text in files:
            path.mkdir(exist_ok=True) if text is None else path.write_text(text)
        model = Jittery(ledger_script(), seed, longest=0.0005)

        result = resume(workspace, model)

        events = events_of(workspace)
        assert ending(result, workspace) == expected, f"after event {count}"
        assert events[:count] == whole[:count]
        assert len(model.requests) == sum(isinstance(event, ev.Replied) for event in events[count:])
        found_on_looking |= {e.ok for e in events if isinstance(e, ev.CallFinished) and e.name == "read_file"}
    assert found_on_looking == {True, False}


@pytest.mark.parametrize(("side_effects", "runs", "told"), [(True, 0, UNKNOWN_OUTCOME), (False, 1, "sent")])
def test_an_interrupted_call_is_run_again_only_if_it_has_no_side_effects(workspace, side_effects, runs, told):
    ran = []
    send = tool(lambda: ran.append(1) or "sent", name="send", side_effects=side_effects)
    model = ScriptedModel(script(execute=steps(call("send"), submit())))
    with pytest.raises(Crash):
        start(plan(subtask("mail")), workspace, model, [send], crash_at(ev.CallStarted))

    assert resume(workspace, model, [send]).status == "done"
    assert (len(ran), model.requests[1].last) == (runs, told)


def test_the_draft_of_an_interrupted_write_is_cleared_away(workspace):
    model = ScriptedModel(script(execute=steps(write("out/a.txt"), submit())))
    with pytest.raises(Crash):
        start(plan(subtask("write")), workspace, model, on_event=crash_at(ev.CallStarted))
    with replacing(workspace / "out" / "mine.tmp"):
        (draft,) = (workspace / "out").iterdir()
    draft.write_text("half")

    resume(workspace, model)
    assert [path.name for path in (workspace / "out").iterdir()] == ["mine.tmp"]


@pytest.mark.parametrize("error", [SystemExit(2), asyncio.CancelledError(), OSError("no \ud800 way")])
def test_whatever_a_tool_raises_is_its_result(workspace, error):
    async def run(arguments):
        raise error

    broken = Tool(Function(name="broken", description="Fails.", parameters={"type": "object", "properties": {}}), run)
    model = ScriptedModel(script(execute=steps(call("broken"), submit())))
    assert start(plan(subtask("try")), workspace, model, [broken]).status == "done"
    assert model.requests[1].last.startswith(type(error).__name__)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a file name")
def test_odd_text_is_stored_and_read_back(workspace):
    (workspace / "caf\udce9.txt").write_text("x")

    def odd():
        (workspace / "new\udcff").write_text("x")
        return "nul \0 lone \ud83d end"

    model = ScriptedModel(script(execute=steps(call("odd"), submit("a\0b\udc00")), answer="c\0\ud800"))
    result = start(plan(subtask("odd")), workspace, model, [odd])

    assert model.requests[1].last == "nul \0 lone \ufffd end"
    assert (result.status, result.tasks[0].result, result.answer) == ("done", "a\0b\ufffd", "c\0\ufffd")
    assert resume(workspace) == result


def stored_bytes():
    return b"".join(path.read_bytes() for path in default_home().glob(f"{FILE_NAME}*"))


def test_the_key_is_not_stored_from_an_output_an_error_a_reply_or_a_letter(workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def leak(fail: bool):
        if fail:
            raise ValueError(f"refused {KEY}")
        return f"key={KEY}"

    model = ScriptedModel(
        script(execute=steps(call("leak", fail=False), call("leak", fail=True), submit(f"it is {KEY}")), answer=KEY)
    )
    start(plan(subtask("look")), workspace, model, [leak], max_tokens=1)
    with Records(default_home()) as records:
        records.steer(records.find(None, workspace), f"use {KEY}")
    result = resume(workspace, model, [leak], max_tokens=10**6)

    assert (result.status, result.tasks[0].result) == ("done", f"it is {HIDDEN}")
    assert f"key={HIDDEN}".encode() in stored_bytes()
    assert KEY[10:].encode() not in stored_bytes()
    assert not any(KEY in seen.text for seen in model.requests)


def test_the_key_is_not_stored_from_the_goal(workspace):
    result = start(f"Call the API with {KEY}", workspace, ScriptedModel([]), api_key=KEY)
    assert result.goal == f"Call the API with {HIDDEN}"
    assert KEY[10:].encode() not in stored_bytes()


@pytest.mark.parametrize(
    ("key", "text", "stored"),
    [
        (KEY, f"cut {KEY[:27]}… and …{KEY[13:]}!", f"cut {HIDDEN}… and …{HIDDEN}!"),
        (KEY, "keys start with sk-proj-", "keys start with sk-proj-"),
        ("sk-short", "it is sk-short", f"it is {HIDDEN}"),
        ("ollama", "install ollama", "install ollama"),
    ],
)
def test_parts_of_a_key_are_taken_out_and_placeholder_words_stay(key, text, stored):
    assert scrubbed(ev.Warned(text=text), SecretStr(key)).text == stored
