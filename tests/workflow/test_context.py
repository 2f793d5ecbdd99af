import json
import re

from branchwork.agents.conversation.history import history
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.messages import Message
from branchwork.data_structure.text import estimate_tokens
from branchwork.testing import Raw, ScriptedModel, ScriptedServer, call
from tests.scripts import by_task, script, steps, submit, subtask, turn
from tests.workflow.scenarios import FOUND, long_plan, long_script, page, plan, start

ONE = plan(subtask("read"))


def read_pages(count):
    """Goes by the last page that it sees, since the earlier turns may have been left out."""

    def execute(seen):
        last = int(found[1]) if (found := re.match(r"Page (\d+)", seen.last)) else 0
        return call("page", number=last + 1) if last < count else submit()

    return script(execute=execute)


def test_a_long_result_is_cut_to_head_and_tail_and_recall_reads_the_rest(workspace):
    def dump():
        return "HEAD" + "a" * 49_996 + "MIDDLE" + "z" * 50_000 + "TAIL"

    def execute(seen):
        if turn(seen) == 1:
            return call("recall", id=re.search(r"recall id (r\d+)", seen.last)[1], offset=50_000)
        return submit() if turn(seen) else call("dump")

    model = ScriptedModel(script(execute=execute))
    start(ONE, workspace, model, [dump])

    cut, recalled = model.requests[1].last, model.requests[2].last
    assert cut.startswith("HEAD") and cut.endswith("TAIL") and "MIDDLE" not in cut and len(cut) < 8_100
    assert recalled.startswith("MIDDLEzzz") and recalled.endswith("go on with offset 57800]")


def test_recall_of_an_unknown_id_says_what_ids_look_like(workspace):
    wrong = [call("recall", id=name) for name in ("9.9", "r0", "r1", "r999999999999")]
    model = ScriptedModel(script(execute=steps(wrong, submit())))
    assert start(ONE, workspace, model).status == "done"
    assert model.requests[1].text.count("Ids look like 1.2 or r7") == 4


def test_old_steps_are_left_out_in_whole_turns_to_fit_the_window(workspace):
    model = ScriptedModel(read_pages(25))
    assert start(ONE, workspace, model, [page], context_window=4_000, max_steps=30).status == "done"

    working = [seen for seen in model.requests if "page" in seen.functions]
    assert len(working) == 26
    for seen in working:
        assert estimate_tokens(seen.text) < 4_000 * 0.8
        asked = [each["id"] for message in seen.messages for each in message.get("tool_calls", ())]
        assert asked == [message["tool_call_id"] for message in seen.messages if message["role"] == "tool"]
    assert "Page 1 " not in working[-1].text and len(working[-1].last) == 1024
    assert re.search(r"first 2\d steps are left out.*\nr\d+ page: ", working[-1].text)


def test_an_unusable_long_reply_does_not_push_earlier_turns_out():
    turns = [
        Turn(Message(role="assistant", content="early"), "tools"),
        Turn(Message(role="assistant", content="x" * 90_000), "tools", problem="cut"),
    ]
    messages = history(turns, 2_000)
    assert messages[0].content == "early" and len(messages[1].content) < 400


def test_long_feedback_is_cut_to_fit():
    last = Turn(Message(role="assistant", content="done"), "text")
    last.feedback, last.tokens = "Not met. " * 9_000, 27_000
    assert sum(estimate_tokens(message.content) for message in history([last], 1_000)) <= 1_000


def test_an_overflow_error_shrinks_the_request_which_is_then_sent_again(workspace):
    reader, refused = read_pages(14), []
    error = {"code": "context_length_exceeded", "message": "This model's maximum context length is 4096 tokens."}

    def endpoint(seen):
        if len(json.dumps(seen.body)) > 4 * 4_096:
            refused.append(seen)
            return Raw(400, {"error": error})
        return reader(seen)

    with ScriptedServer(endpoint) as server:
        result = start(ONE, workspace, None, [page], base_url=server.url)

    assert (result.status, result.tasks[0].attempts, len(refused)) == ("done", 1, 1)
    again = server.requests[server.requests.index(refused[0]) + 1]
    assert again.size < refused[0].size and again.last == refused[0].last


def test_a_window_that_nothing_fits_pauses_the_run(workspace):
    with ScriptedServer(lambda seen: Raw(400, {"error": {"code": "context_length_exceeded"}})) as server:
        result = start(ONE, workspace, base_url=server.url)
    assert (result.status, result.tasks[0].status, len(server.requests)) == ("paused", "doing", 5)
    assert "does not fit" in result.message


def test_a_long_earlier_result_is_cut_and_read_by_its_id(workspace):
    report = "a" * 3_000 + "MIDDLE" + "z" * 3_000
    model = ScriptedModel(script(execute=by_task(first=submit(report), second=steps(call("recall", id="1"), submit()))))
    start(plan(subtask("first"), subtask("second")), workspace, model)

    briefed, recalled = [seen for seen in model.requests if "SUBTASK_SUBMIT" in seen.functions][1:]
    assert "MIDDLE" not in briefed.text and "recall id 1" in briefed.text
    assert recalled.last == report


def test_200_tool_calls_send_under_3_mb_and_the_last_subtask_uses_the_first_result(workspace):
    (workspace / "input.txt").write_text("pages")
    with ScriptedServer(long_script(20)) as server:
        result = start(long_plan(20), workspace, None, [page], base_url=server.url)

    assert result.status == "done" and len(server.requests) > 220
    assert sum(seen.size for seen in server.requests) <= 3_000_000
    assert result.tasks[19].result.startswith(f"Part 1 said: {FOUND}")
