"""What a person sees on coming back to a run."""

import io
import re

import pytest
from rich.cells import cell_len

import branchwork
from branchwork.cli import progress
from branchwork.cli.views.details import details
from branchwork.cli.views.ending import ending
from branchwork.cli.views.marks import marks_for
from branchwork.cli.views.screen import Screen
from branchwork.data_structure.notes import Assumption
from branchwork.data_structure.result import FindingResult, WarningResult
from branchwork.data_structure.verdicts import Requirement
from branchwork.testing import ScriptedModel
from tests.report import overnight
from tests.scripts import file, script, split, steps, submit, subtask, write

MARKS = marks_for(io.StringIO())
ONE_FILE = script(plan=split(subtask("Note", file("a.txt"))), execute=steps(write("a.txt"), submit()))


def on_screen(lines, screen):
    """The rows that stay in sight on a terminal, as one text."""
    rows = [row for line in lines for row in [line.plain, *[""] * (max(0, cell_len(line.plain) - 1) // screen.width)]]
    return " ".join(" ".join(rows[-screen.height :]).split())


def test_a_night_with_failures_is_told_on_one_screen_and_each_part_has_its_place(workspace, command):
    result = overnight.work(workspace, model=ScriptedModel(overnight.night()))
    screen = Screen(23, 80)
    piped = command("show").out
    for seen in (
        on_screen(ending(result, MARKS, screen), screen),
        on_screen(details(result, MARKS, screen), screen),
        " ".join(piped.splitlines()[:23]),
    ):
        assert seen.index(f"Run {result.run_id}: failed") < seen.index("tests/expected.txt") < seen.index("Failed:")
        assert "40 of 48 subtasks done, 4 failed, 4 skipped" in seen and "40 checked" in seen
        assert all(name in seen for name in overnight.FAILING) and "--task 3.7" in seen
    assert all(
        words in piped for words in (overnight.FAULT, overnight.CONCERN, "Sessions live in Redis", "cart/models.py")
    )
    cart = command("show", "--task", 3).out
    assert f"{result.tasks[2].total_usage.total_tokens:,} tokens" in cart.splitlines()[0]
    assert overnight.FAULT in cart and "19.99" in cart and "Orders" not in cart
    assert command("show", "--task", 9).code == 2
    for name in ("run.html", "run.md"):
        command("report", "-o", name)
        top, _, rest = (workspace / name).read_text().partition("Time at work")
        assert "3.7 Cart export" in top and "tests/expected.txt" in top
        assert all(words in rest for words in (overnight.FAULT, "Two carts changed", "hashes stay valid", "in Redis"))
    page = (workspace / "run.html").read_text()
    assert set(re.findall('href="#(.*?)"', page)) <= set(re.findall('id="(.*?)"', page))


@pytest.mark.parametrize("screen", [Screen(23, 80), Screen(15, 40), Screen(59, 200)])
def test_the_ending_fits_however_much_there_is_and_says_what_it_left_out(workspace, screen):
    result = branchwork.run("Write a note", workspace=workspace, model=ScriptedModel(ONE_FILE))
    many, words = range(200), "長い words " * 100
    warnings = [*(WarningResult(text=f"{n} {words}") for n in many), WarningResult(text="Doubt", about_checks=True)]
    crowded = {
        "requirements": [Requirement(description=words, met=True, run="a\n" * 50, output=words) for _ in many],
        "findings": [FindingResult(id=f"F{n}", task="1", description=words, run=words, status="concern") for n in many],
        "assumption_details": [Assumption(id=f"A{n}", task="0", text="a\n" * 50) for n in many],
        "warning_details": warnings,
    }
    seen = on_screen(ending(result.model_copy(update=crowded), MARKS, screen), screen)
    assert re.match(r"Run \w+: done .* Warnings \(\d+ more not shown\): Doubt", seen)
    assert "200 concerns" in seen and f"branchwork show {result.run_id}" in seen


def test_an_undone_run_says_so_wherever_it_is_read(command, endpoint, workspace):
    endpoint(ONE_FILE)
    command("run", "Write a note")
    command("undo")
    assert command("runs").out.splitlines()[1].split()[1] == "undone"
    assert ": undone" in command("show").out.splitlines()[0]
    command("report", "-o", "run.md")
    report = (workspace / "run.md").read_text()
    assert "**undone**" in report and "- undone: a.txt" in report and "created:" not in report


def test_the_transcript_names_a_check_that_takes_long(command, endpoint, monkeypatch):
    monkeypatch.setattr(progress, "_LONG_CHECK_SECONDS", 0.1)
    endpoint(script(plan=split(subtask("Note", {"description": "slow", "run": "sleep 2"}))))
    assert "[1] Still checking: sleep 2 (" in command("run", "Wait", "--no-verify", "--sandbox", "none").err


def test_verify_lists_no_model_flag_and_still_takes_them(command, endpoint):
    listed = command("verify", "--help").out
    assert "--sandbox" in listed and "--check-timeout" in listed
    assert not re.search("--model|--base-url|--max-|--effort|--agent", listed)
    endpoint(ONE_FILE)
    command("run", "Write a note", "--check", "test -f a.txt")
    assert command("verify", "--model", "any", "--max-steps", 3).code == 0
