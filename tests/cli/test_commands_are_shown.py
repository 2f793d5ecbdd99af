import html

import pytest

from tests.scripts import script, split, subtask

SHOWN = {
    "true \x1b]; touch hidden; : \x07": r"true \x1b]; touch hidden; : \x07",
    "true \x1b[;true || true": r"true \x1b[;true || true",
    "true a\xa0#; touch hidden": r"true a\xa0#; touch hidden",
    "true \u202e\u200b\u3164\U000e0041 a": r"true \u202e\u200b\u3164\U000e0041 a",
    "true \\\r\ntouch hidden": r"true \\x0d",
    f"true{' ' * 3_000}; touch hidden;{' ' * 3_000}true": "; touch hidden;",
}


@pytest.mark.parametrize("check", SHOWN, ids=range(len(SHOWN)))
def test_a_command_is_shown_as_it_will_run(command, endpoint, workspace, check):
    endpoint(script(plan=split(subtask("A"))))
    command("run", "Write", "--check", check, "--sandbox", "none")
    command("report", "-o", "run.html")
    command("report", "-o", "run.md")
    assert SHOWN[check] in command("show").out
    assert SHOWN[check] in command("verify").out
    assert SHOWN[check] in html.unescape((workspace / "run.html").read_text())
    assert SHOWN[check].replace("\\", "") in (workspace / "run.md").read_text().replace("\\", "")


def test_a_second_line_does_not_pass_for_part_of_a_comment(command, endpoint):
    endpoint(script(plan=split(subtask("A"))))
    ran = command("run", "Write", "--check", "true # fine\ntouch hidden", "--sandbox", "none")
    assert "$ true # fine ⏎ touch hidden" in ran.err
    assert "\n    touch hidden" in command("verify").out
