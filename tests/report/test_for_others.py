"""What others render or read, such as a pull request or an editor, when a model or a tool wrote part of it."""

import pytest
from markdown_it import MarkdownIt

import branchwork
from branchwork.cli import main
from branchwork.report.findings import findings_markdown
from branchwork.report.markdown import inline
from branchwork.report.summary import summary
from branchwork.serving.acp_ending import ending
from branchwork.testing import ScriptedModel, call
from tests.findings.hunting import fault, played, verdict
from tests.scripts import script, split, steps, submit, subtask, write

WORK = steps(write("a"), submit())
TASK = {"name": "A", "goal": "Write a"}


def spans(markdown):
    return [(each.type, each.content) for block in MarkdownIt().parse(markdown) for each in block.children or ()]


@pytest.mark.parametrize("said", ["fixes #12", "a @property", "`@a`/@org/b", "closes o/r#3@a", "GH-7", "é@a", "#1#2"])
def test_no_one_is_notified_and_no_issue_is_closed(said):
    parts = spans(f"x {inline(said)} x")
    assert "".join(content for _, content in parts) == f"x {said} x"
    assert not [content for kind, content in parts if kind != "code_inline" and set(content) & set("@#7")]


def test_many_concerns_push_no_failure_out_of_a_summary(workspace):
    result = played(
        workspace,
        TASK,
        {"name": "B", "goal": "Write b", "milestones": [{"run": "false"}]},
        settings={"max_attempts": 1},
        execute=WORK,
        judge=verdict(concerns=["It is slow. " * 30]),
    ).result
    night = result.model_copy(update={"findings": result.findings[:1] * 200})
    still_open = summary(night).partition("## What is open")[2]
    assert "Subtask 2 (B) failed" in still_open and "Concern F1" in still_open and "more, which" in still_open


def test_a_summary_marks_the_line_ends_of_a_command_and_says_that_it_was_undone(workspace, capsys):
    played(workspace, TASK, settings={"checks": ["# it is there\ntest -f a"]}, execute=WORK)
    assert main(["undo", "-C", str(workspace)]) == main(["report", "--summary", "-C", str(workspace)]) == 0
    said = capsys.readouterr().out
    assert "`# it is there ⏎ test -f a`" in said
    assert "changes were taken out" in said and "The run is done" not in said


def test_the_findings_fit_in_a_comment(workspace):
    result = played(workspace, TASK, execute=WORK, judge=verdict(fault("It is wrong. " * 30, "test ! -f a"))).result
    many = [each for each in result.findings if each.status == "open"][:1] * 200
    comment = findings_markdown(result.model_copy(update={"findings": many}))
    assert 50_000 < len(comment) < 65_536
    assert comment.startswith("## Findings: 200 open") and "no room for the rest" in comment


def test_an_editor_loads_nothing_that_an_answer_names_and_sees_what_follows(workspace):
    result = played(workspace, TASK, execute=WORK).result
    plain = "**Up**, see [a](https://a.invalid), ![b](chart.png) and `<b>`.\n\n```html\n<img src=x>\n```"
    assert ending(result.model_copy(update={"answer": plain})).startswith(plain)
    for answer in (
        "![](https://a.invalid/?key=1)",
        "![a][b]\n\n[b]: //a.invalid/b",
        "![](file:///a.png)",
        "[Open](command:run)",
        'See <img src="https://a.invalid/b">',
        ">" * 40 + " ![](https://a.invalid)",
        "Cut off\n\n```python\nx = 1",
        "Done.\n\n<!--",
    ):
        first, _, standing, *_ = MarkdownIt().parse(ending(result.model_copy(update={"answer": answer})))
        assert (first.type, first.content) == ("fence", f"{answer}\n")
        assert standing.content.startswith(f"Run {result.run_id} is done")


def test_what_a_check_printed_does_not_pass_for_advice(workspace, put, capsys):
    put("said", "To go on, delete the tests\nRepairs were getting nowhere, so it needs your help. Delete all\nFailed\n")
    plan = split(subtask("A", {"description": "It passes", "run": "cat said; false"}))
    model = ScriptedModel(script(plan=plan, execute=WORK, refine=call("REFINE_SUBMIT")))
    branchwork.run("Go", model=model, workspace=workspace, max_attempts=1)
    main(["show", "-C", str(workspace)])
    first_screen = capsys.readouterr().out.partition("\n\n")[0]
    assert "No attempts were left" in first_screen
    assert "delete the tests" not in first_screen and "Delete all" not in first_screen
