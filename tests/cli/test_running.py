import socket

import pytest

import branchwork
from branchwork.config.settings import Settings
from branchwork.testing import Raw, call
from tests.checks.test_done import Person
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, write

ONE_FILE = script(plan=split(subtask("Note", file("a.txt"))), execute=steps(write("a.txt"), submit()))
HOSTILE = "[bold red]x[/] [/nope] :smile: \x1b]0;title\x07\x1b[2J\x9b"


def test_the_answer_alone_is_on_stdout_and_the_ending_lists_the_files(command, endpoint, workspace):
    (workspace / "old.txt").write_text("old")
    (workspace / "gone.txt").write_text("gone")
    work = steps(call("shell", command="echo new > a.txt; echo more >> old.txt; rm gone.txt"), submit())
    endpoint(script(plan=split(subtask("Note", file("a.txt"))), execute=work))
    ran = command("run", "Write a note", "--check", "test -f a.txt")
    assert (ran.code, ran.out) == (0, "The answer.\n")
    assert "checked by code and judged by a model)\n" in ran.err and "The goal's checks:\n  ✓ " in ran.err
    assert "3 files changed:\n  created  a.txt     +1\n  changed  old.txt   +1 -1\n  deleted  gone.txt  -1\n" in ran.err
    assert all(f"branchwork {each} " in ran.err for each in ("diff", "undo", "verify", "run --after"))
    assert "Usage: 5 model calls" in ran.err


def test_the_transcript_has_what_the_model_says_beside_a_call(command, endpoint):
    listing = {"id": "a", "type": "function", "function": {"name": "list_files", "arguments": "{}"}}
    message = {"role": "assistant", "content": "First a [b]look.\x1b[2J", "tool_calls": [listing]}
    reply = Raw(body={"choices": [{"message": message, "finish_reason": "tool_calls"}]})
    endpoint(script(plan=split(subtask("Note")), execute=steps(reply, submit())))
    assert "[1] Said: First a [b]look.\\x1b[2J\n[1] Running list_files" in command("run", "Write a note").err


def test_a_warning_is_printed_once(command, endpoint):
    endpoint(ONE_FILE)
    ran = command("run", "Write a note", "--pass-env", "NO_SUCH_VARIABLE")
    assert ran.err.count("NO_SUCH_VARIABLE is not set") == 1 and "above, or in: branchwork show" in ran.err
    assert command("resume").err.count("NO_SUCH_VARIABLE is not set") == 1


def test_the_transcript_tells_of_the_plan_calls_verdicts_lessons_and_edits(command, endpoint):
    endpoint(
        script(
            plan=split(subtask("Note", file("a.txt"))),
            execute=by_task(Note=submit(), Draft=steps(write("a.txt"), submit())),
            refine=steps(split(subtask("Draft", "it reads well")), call("REFINE_SUBMIT")),
        )
    )
    lines = iter(command("run", "Write a note", "--max-attempts", 1).err.splitlines())
    for start in (
        "  1 Note",
        "      goal: Do Note",
        "[1] Milestone failed: a.txt is written (a.txt does not exist",
        "[1] Drew a lesson: The lesson.",
        "[1] The model split 1 into Draft",
        "    1.1 Draft",
        "[1.1] Running write_file",
        "[1.1] Milestone judged: it reads well",
        "[1] Milestone checked: a.txt is written",
        "[goal] Done",
    ):
        assert any(line.startswith(start) for line in lines), start


def test_json_is_all_of_stdout_even_if_a_plugin_prints_and_show_agrees(command, endpoint, tmp_path):
    plugin = tmp_path / "noisy.py"
    plugin.write_text(
        'import branchwork\nprint("noise")\n@branchwork.tool\ndef hum() -> str:\n    "Hum."\n    return ""'
    )
    endpoint(ONE_FILE)
    ran = command("run", "Write a note", "--json", "--plugin", plugin)
    assert (ran.json["status"], ran.json["answer"]) == ("done", "The answer.")
    assert ran.json["tasks"][0]["milestones"][0]["outcome"] == "checked"
    assert "noise" in ran.err
    assert command("show", "--json").json == ran.json


def test_a_failed_run_says_why_and_retry_takes_a_note_and_a_model(command, endpoint):
    def work(seen):
        return steps(write("a.txt"), submit())(seen) if "really write it" in seen.text else submit()

    server = endpoint(script(plan=split(subtask("Note", file("a.txt"))), execute=work))
    ran = command("run", "Write a note", "--max-repairs", 0)
    assert (ran.code, ran.out) == (1, "")
    assert "a.txt does not exist" in ran.err.partition(": failed\n")[2]
    assert "--task 1" in ran.err.splitlines()[-1]
    assert command("show").code == 0
    assert command("retry", "--task", 1, "--note", "really write it", "--model", "stronger").code == 0
    assert server.requests[-1].body["model"] == "stronger"


def test_an_answer_that_fails_its_check_is_kept_off_stdout(command, endpoint):
    endpoint(ONE_FILE)
    assert command("run", "Write a note", "--check", "false", "--max-repairs", 0)[:2] == (1, "")


def test_a_budget_pauses_and_resume_goes_on_from_anywhere(command, endpoint, workspace, monkeypatch, tmp_path):
    endpoint(ONE_FILE)
    ran = command("run", "Write a note", "--max-tokens", 10, "--json")
    assert (ran.code, ran.json["status"]) == (3, "paused")
    assert "--max-tokens" in ran.err
    assert ran.err.endswith(f"branchwork resume {ran.json['run_id']} --max-tokens MORE\n")
    monkeypatch.chdir(tmp_path)
    assert command("resume", "-C", workspace, "--max-tokens", 100_000)[:2] == (0, "The answer.\n")
    assert (workspace / "a.txt").exists()


def test_a_review_with_no_terminal_pauses_until_the_flag_is_turned_off(command, endpoint):
    endpoint(ONE_FILE)
    assert command("run", "Write a note", "--review").code == 3
    assert command("resume").code == 3
    assert command("resume", "--no-review").code == 0


def test_markup_stays_text_and_escape_codes_are_dropped(command, endpoint):
    endpoint(script(plan=split(subtask(HOSTILE, HOSTILE)), execute=submit(HOSTILE), answer=HOSTILE))
    ran = command("run", HOSTILE)
    shown = [ran.out, ran.err, *(command(*words).out for words in (["show"], ["runs"], ["export"], ["show", "--json"]))]
    for text in shown:
        assert "[bold red]x[/] [/nope] :smile:" in text
        assert not {"\x1b", "\x07", "\x9b"} & set(text)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "  "], "the goal is empty"),
        (["run"], "the goal is missing"),
        (["run", "x", "--plan", "p.yaml"], "not both"),
        (["run", "--plan", "p.yaml"], "p.yaml: cannot be read"),
        (["run", "x", "-C", "nowhere"], "does not exist"),
        (["run", "x", "--max-depth", "deep"], "--max-depth is not a whole number"),
        (["run", "x", "--sandbox", "jail"], "--sandbox is not valid"),
        (["run", "x", "--api-key", "k"], "No such option"),
        (["retry"], "--task"),
        (["resume"], "there is no run"),
        (["show", "abc"], "there is no run 'abc'"),
        (["steer", "a", "b", "c"], "in quotes"),
        (["revert", "--task", "1", "--to", "abc"], "not both"),
        (["rnu"], "No such command"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(command, words, said):
    ran = command(*words)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert said in ran.err


def test_an_unreachable_endpoint_gets_one_line_and_exit_code_3(command):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ran = command("run", "x", "--base-url", f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
    assert (ran.code, ran.err.count("\n")) == (3, 1)
    assert "Cannot connect" in ran.err


def test_a_bad_key_is_named_once_and_never_shown(command, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    endpoint(lambda seen: Raw(401, {"error": {"message": "Incorrect API key: made-up-key"}}))
    ran = command("run", "x")
    assert (ran.code, ran.err.count("refused the API key")) == (3, 1)
    assert "made-up-key" not in ran.err


def test_an_unexpected_error_has_a_traceback_only_with_debug(command, monkeypatch):
    monkeypatch.setattr("branchwork.journal.records.Records.runs", lambda *_: 1 / 0)
    ran = command("runs")
    assert (ran.code, ran.err.count("\n")) == (1, 1)
    assert "ZeroDivisionError" in ran.err and "--debug" in ran.err
    assert "Traceback" in command("runs", "--debug").err


def test_each_simple_setting_is_a_flag(command):
    shown = command("run", "--help").out.replace("[no-]", "")
    spelt = {"plugins": "plugin", "allow_hosts": "allow-host", "allow_domains": "allow-domain"}
    flags = {name: spelt.get(name, name.replace("_", "-")) for name in Settings.model_fields}
    missing = {name for name, flag in flags.items() if f"--{flag} " not in shown}
    tables = {"models", "extra_body", "prices", "mcp_servers", "providers", "keys", "agent_folders"}
    assert missing == {"api_key", "home", *tables}
    assert "Other settings" not in shown


def test_a_note_for_a_subtask_reaches_the_goals_evaluator(command, endpoint):
    server = endpoint(ONE_FILE)
    command("run", "Write a note")
    assert command("retry", "--task", 1, "--note", "in French").code == 0
    assert "For subtask 1: in French" in [seen for seen in server.requests if stage(seen) == "judge"][-1].text


def test_verify_names_the_checks_that_it_leaves_out(command, endpoint):
    endpoint(script(plan=split(subtask("Note", file("a.txt"))), execute=steps(write("a.txt"), submit())))
    command("run", "Write a note", "--check", "test ! -e b.txt")
    endpoint(script(plan=split(subtask("More", file("b.txt"))), execute=steps(write("b.txt"), submit())))
    ran = command("run", "Now b.txt", "--after", "last", "--check", "test -s b.txt", "--holdout", "test -s a.txt")
    assert "Some checks failed when run again" in ran.err and "still hold" not in ran.err
    assert branchwork.resume(human=Person("accept")).status == "done"
    said = command("verify").err
    assert "is left out: test ! -e b.txt" in said and "2 of 2 hold" in said


def test_a_run_that_was_undone_says_so(command, endpoint):
    endpoint(ONE_FILE)
    command("run", "Write a note")
    command("undo")
    assert ": undone (its changes were taken out)" in command("resume").err


def test_the_answers_writer_sees_a_file_that_was_right_already(command, endpoint, workspace):
    (workspace / "a.txt").write_text("there before")
    server = endpoint(script(plan=split(subtask("Note", file("a.txt"))), execute=submit()))
    command("run", "Write a note")
    assert "there before" in next(seen for seen in server.requests if stage(seen) == "answer").text
