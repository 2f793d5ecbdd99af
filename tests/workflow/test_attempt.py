"""One subtask's loop, with replies that go wrong in the ways that real endpoints' do."""

from branchwork.testing import Raw, call
from tests.scripts import script, split, steps, submit, turn, write
from tests.workflow.playing import making, play, worker


def attempt(workspace, execute, **flags):
    return play(
        workspace, script(plan=split(making("a")), execute=execute), **{"http": True, "max_repairs": 0, **flags}
    )


def raw(finish_reason, **message):
    return Raw(body={"choices": [{"message": {"role": "assistant", **message}, "finish_reason": finish_reason}]})


def test_a_missing_field_or_an_unknown_tool_changes_nothing_and_is_explained(workspace):
    wrong = [call("write_file", path="b.txt"), call("save", path="b.txt"), call("SUBTASK_SUBMIT", result="x")]
    run = attempt(workspace, steps(*wrong, write("a.txt"), submit()))
    missing, unknown, incomplete = (seen.last for seen in run.seen("execute")[1:4])
    assert "content" in missing and "success" in incomplete
    assert "'save'" in unknown and "write_file" in unknown
    assert (run.result.status, [path.name for path in workspace.iterdir()]) == ("done", ["a.txt"])


def test_an_empty_reply_is_asked_for_again_and_is_never_a_success(workspace):
    (workspace / "a.txt").write_text("already there")
    assert attempt(workspace, steps("", submit("real"))).tasks["1"].result == "real"
    run = attempt(workspace, "", max_attempts=1)
    assert run.statuses["1"] == "failed" and "empty 3 times" in run.tasks["1"].failure


def test_a_cut_reply_is_not_run_and_append_is_suggested(workspace):
    half = {"id": "1", "function": {"name": "write_file", "arguments": '{"path": "cut.txt", "content": "ab'}}
    run = attempt(workspace, steps(raw("length", tool_calls=[half]), write("a.txt"), submit()))
    assert "append" in run.seen("execute")[1].last
    assert run.result.status == "done" and not (workspace / "cut.txt").exists()


def test_a_submit_beside_other_calls_is_refused_while_they_run(workspace):
    run = attempt(workspace, steps([submit("early"), write("a.txt")], submit("alone")))
    *_, asked, first, second = run.seen("execute")[1].messages
    assert [first["tool_call_id"], second["tool_call_id"]] == [each["id"] for each in asked["tool_calls"]]
    assert (run.tasks["1"].status, run.tasks["1"].result, run.tasks["1"].attempts) == ("done", "alone", 1)


def test_a_repeated_call_gets_a_warning_and_then_fails_the_attempt(workspace):
    run = attempt(workspace, call("calculate", expression="1+1"), max_attempts=1)
    assert ["repeating" in seen.last for seen in run.seen("execute")] == [False, False, False, True, True]
    assert "kept repeating" in run.tasks["1"].failure


def test_a_short_cycle_fails_the_attempt(workspace):
    run = attempt(workspace, lambda seen: call("calculate", expression=f"{turn(seen) % 2}+1"), max_attempts=1)
    assert len(run.seen("execute")) == 10 and "kept repeating" in run.tasks["1"].failure


def test_the_same_call_with_new_results_is_no_loop(workspace):
    counting = call("shell", command="echo x >> a.txt; wc -l a.txt")
    run = attempt(workspace, steps(*[counting] * 5, submit()), http=False)
    assert (run.result.status, run.of_type("feedback_given")) == ("done", [])


def test_a_content_filter_fails_the_attempt_with_no_identical_retry(workspace):
    run = attempt(workspace, raw("content_filter", content=None))
    asked = [seen.text for seen in run.seen("execute")]
    assert len(asked) == len(set(asked)) == 4  # Each of two attempts is asked whole, and then with less.
    assert "content filter" in run.result.message


def test_words_without_a_call_are_a_result_only_the_second_time(workspace):
    run = attempt(workspace, steps("Let me think.", write("a.txt"), "Nearly.", "It is written."), http=False)
    assert (run.tasks["1"].status, run.tasks["1"].result) == ("done", "It is written.")


def test_the_default_request_is_at_most_4400_bytes_with_its_tools(workspace):
    first = attempt(workspace, worker()).seen("execute")[0]
    assert {"shell", "python", "write_file", "SUBTASK_SUBMIT"} <= set(first.functions)
    installed = first.text.partition(" Programs include:")[2].partition("\n")[0]  # It differs between machines.
    assert first.size - len(first.last) - len(installed) <= 4_400
