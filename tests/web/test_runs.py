"""Runs started, followed and steered through the JSON routes."""

import os
from pathlib import Path

import pytest

from branchwork.data_structure.limits import Limits
from branchwork.data_structure.result import result_of
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import fold
from branchwork.journal.records import Records
from branchwork.testing import ScriptedServer, call
from branchwork.web import reader
from tests.scripts import file, script, split, stage, steps, submit, subtask, write
from tests.web.support import eventually, serving

ONE_FILE = script(plan=split(subtask("Write", file("a.txt"))), execute=steps(write("a.txt", "hello"), submit()))


def home():
    return Path(os.environ["BRANCHWORK_HOME"])


def respond(client, run, question, action, **more):
    client.post(f"/runs/{run}/respond", question=question["id"], action=action, **more)


def test_a_run_is_reviewed_approved_read_and_retried(workspace):
    with ScriptedServer(ONE_FILE) as model, serving(workspace, model) as client:
        run = client.start(review=True, approve=True)
        first = client.question(run)
        respond(client, run, first, "edit", edits=[{"op": "modify", "target": "1", "name": "Greet"}])
        second = client.question(run, other_than=first["id"])
        respond(client, run, second, "accept")
        approval = client.question(run, other_than=second["id"])
        assert approval["kind"] == "approve"
        assert not (workspace / "a.txt").exists()
        respond(client, run, approval, "accept")

        result = client.reaches(run, "done")
        assert (result["answer"], result["tasks"][0]["name"]) == ("The answer.", "Greet")
        assert client.get(f"/runs/{run}/tasks/1/files")["created"] == ["a.txt"]
        titles = [step["title"] for step in client.get(f"/runs/{run}/tasks/1/activity")["steps"]]
        assert titles[:2] == ["Began an attempt", "Called write_file: path=a.txt, content=hello"]
        last = client.get(f"/runs/{run}/tasks/1/activity", limit=1)
        assert (last["steps"][0]["title"], last["earlier"]) == ("Done", len(titles) - 1)

        client.post(f"/runs/{run}/retry", task="1", revert=True)
        assert client.question(run)["kind"] == "approve"
        assert not (workspace / "a.txt").exists()
        client.post(f"/runs/{run}/steer", message="Be brief")
        client.post(f"/runs/{run}/cancel")
        assert client.reaches(run, "failed")["message"] == "The run was cancelled."
        assert "Be brief" in [step["body"] for step in client.get(f"/runs/{run}/tasks/0/activity")["steps"]]


def test_a_run_outlives_its_server_and_a_response_resumes_it(workspace):
    asking = script(plan=split(subtask("Ask")), execute=steps(call("ask_human", question="Which colour?"), submit()))
    with ScriptedServer(asking) as model:
        with serving(workspace, model) as client:
            run = client.start(ask=True)
            question = client.question(run)
        # The run keeps what was chosen for it, whatever this server's defaults are.
        with serving(workspace, model, ask=False, max_tokens=1) as client:
            assert [row["status"] for row in client.get("/runs")["runs"]] == ["interrupted"]
            client.post(f"/runs/{run}/resume")
            eventually(lambda: client.launch(run)["phase"] == "working")
            assert client.question(run) == question
            client.post(f"/runs/{run}/pause")
            client.reaches(run, "paused")
            respond(client, run, question, "reply", text="Teal")
            client.reaches(run, "done")
    assert "Teal" in [seen.last for seen in model.requests]


def test_a_start_says_why_it_failed_and_a_budget_can_be_raised(workspace):
    (workspace / "branchwork.yaml").write_text("allow_net: true")
    with ScriptedServer(ONE_FILE) as model, serving(workspace, model) as client:
        with Records(home()) as other, other.hold_workspace(workspace):
            refused = client.start()
            assert "another run is already working" in eventually(lambda: client.launch(refused)["error"])
        assert client.get("/runs")["runs"] == []

        run = client.start(max_tokens=1)
        assert "--max-tokens" in client.reaches(run, "paused")["message"]
        assert "allow_net is ignored" in client.launch(run)["notices"][0]
        client.post(f"/runs/{run}/resume", max_tokens=100_000)
        client.reaches(run, "done")


@pytest.mark.parametrize("call_mode", ["tools", "schema"])
def test_each_prompt_is_rebuilt_as_it_was_sent_and_attempts_side_by_side_can_be_read(workspace, call_mode):
    choice = call("ATTEMPT_CHOICE", reason="It is as good.", attempt=2)

    def story(seen):
        return choice if stage(seen) == "choose" else ONE_FILE(seen)

    with ScriptedServer(story) as model, serving(workspace, model, call_mode=call_mode) as client:
        run = client.start(best_of=2)
        client.reaches(run, "done")
        activity = [step for task in "01" for step in client.get(f"/runs/{run}/tasks/{task}/activity")["steps"]]
        prompts = [client.get(f"/runs/{run}/prompts/{step['seq']}") for step in activity if step["usage"]]
        assert len(prompts) == len(model.requests)
        for prompt in prompts:
            system, user = (message["text"] for message in prompt["messages"][:2])
            assert any(system in seen.text and user in seen.text for seen in model.requests)
        assert client.http.get(f"/api/runs/{run}/prompts/1").status_code == 404

        (workspace / "a.txt").write_text("later")
        (diff,) = client.get(f"/runs/{run}/tasks/1/diff")["files"]
        assert (diff["path"], diff["kind"], diff["added"]) == ("a.txt", "created", 1)
        assert client.get(f"/runs/{run}/file", path="a.txt", task="1")["text"] == "hello"
        assert client.get(f"/runs/{run}/file", path="a.txt")["text"] == "later"


def test_a_question_takes_one_response_and_one_whose_resume_fails_is_withdrawn(workspace):
    question = {"id": "review-0", "kind": "review", "task": "0", "text": "Review the plan."}
    append("abc", started(workspace), ev.Asked(question=question))
    accept = {"question": "review-0", "action": "accept"}
    with serving(workspace) as client, Records(home()) as other:
        with other.hold_workspace(workspace):
            refused = client.http.post("/api/runs/abc/respond?wait=true", json=accept)
        assert "another run is already working" in refused.json()["error"]
        assert refused.json()["code"] == "busy"
        with other.hold_run("abc"):
            assert client.get("/runs")["runs"][0]["waiting"]
            client.post("/runs/abc/respond", **accept)
            assert "another response came first" in client.http.post("/api/runs/abc/respond", json=accept).text


def append(run, *events):
    with Records(home()) as records:
        return records.journal.append(records.journal.lease(run), events)


def started(workspace):
    return ev.RunStarted(goal="From elsewhere", workspace=str(workspace), limits=Limits())


def next_view(messages):
    return next(message for message in messages if message["event"] == "run")


def test_a_stream_follows_another_process_and_catches_up_after_a_break(workspace):
    append("abc", started(workspace))
    with serving(workspace) as client:
        with client.stream("abc") as messages:
            assert next(messages)["data"]["runs"][0]["goal"] == "From elsewhere"
            assert next_view(messages)["data"]["result"]["status"] == "interrupted"
            with Records(home()) as other, other.hold_run("abc"):
                assert next_view(messages)["data"]["result"]["status"] == "running"
                append("abc", ev.Warned(text="seen"))
                last = next_view(messages)["id"]
        append("abc", ev.Warned(text="missed"), ev.RunEnded(status="failed"))
        with client.stream("abc", {"Last-Event-ID": last}) as messages:
            view = next_view(messages)["data"]
        assert [(event["seq"], event["type"]) for event in view["events"]] == [(3, "warned"), (4, "run_ended")]
        assert view["result"]["warnings"] == ["seen", "missed"]


def test_history_gives_the_state_at_any_event(workspace, monkeypatch):
    monkeypatch.setattr(reader, "_FIRST_SPACING", 2)
    monkeypatch.setattr(reader, "_MOST_CHECKPOINTS", 3)
    events = append("abc", started(workspace), *[ev.Warned(text=str(number)) for number in range(18)])
    with serving(workspace) as client:
        for at in range(len(events), 0, -1):
            view = client.get("/runs/abc", at=at)
            assert view["result"] == result_of(fold("abc", events[:at])).model_dump(mode="json")
            assert view["seq"] == view["events"][-1]["seq"] == at
        assert client.http.get("/api/runs/abc?at=20").json() == {
            "error": "run abc has only 19 events",
            "code": "not_found",
        }


def test_a_damaged_run_is_reported_on_its_stream(workspace):
    append("abc", started(workspace), ev.CallStarted(name="shell", summary="outside any attempt"))
    with serving(workspace) as client, client.stream("abc") as messages:
        problem = next(message for message in messages if message["event"] == "problem")
    assert "the journal of run abc is damaged" in problem["data"]["error"]
