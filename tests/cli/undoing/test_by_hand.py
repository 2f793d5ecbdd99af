"""An undo that was refused goes through once the run's part has been taken out by hand."""

import pytest

from tests.cli.undoing.test_whose_change import at_turn, doing, shell
from tests.workflow.scenarios import start


@pytest.mark.parametrize(
    ("before", "line", "edited", "by_hand", "left"),
    [
        (None, "echo its > a", "its\nmine\n", "mine\n", "mine\n"),
        ("1\n2\n", "sed -i s/1/one/ a", "one\nmine\n", "1\nmine\n", "1\nmine\n"),
        ("1\r\n2", "sed -i s/1/one/ a", "one\r\nmine", "1\r\nmine", "1\r\nmine"),
        (
            "1\n2\n3\n4\n5\n",
            "sed -i 's/[15]/its/' a",
            "its\nmine\n3\n4\nits\n",
            "1\nmine\n3\n4\nits\n",
            "1\nmine\n3\n4\n5\n",
        ),
        ("1\n2\n", "sed -i 1d a", "mine\n", "1\nmine\n", "1\nmine\n"),
        ("1\n", "rm a", "mine\n", "1\nmine\n", "1\nmine\n"),
        ("1\n", "echo its > a", "its, and mine\n", "mine\n", "mine\n"),
        ("\0", "echo its >> a", "\0its mine", "\0mine", "\0mine"),
    ],
)
def test_it_is_refused_until_then(command, run, put, workspace, before, line, edited, by_hand, left):
    if before:
        put("a", before)
    run(f"{line}; touch b")
    path = put("a", edited)
    assert [command("undo").code for _ in range(2)] == [1, 1]
    put("a", by_hand)
    assert (command("undo").code, path.read_bytes().decode(), (workspace / "b").exists()) == (0, left, False)


def test_another_edit_does_not_pass_for_taking_it_out(command, run, put):
    run("echo its > a")
    for text in ("its\nmine\n", "its\nmine\nmore\n"):
        put("a", text)
        assert command("undo").code == 1


def test_also_when_the_user_edited_between_two_steps_of_the_run(command, put, workspace, files):
    put("a", "1\n2\n")
    edit = at_turn(1, lambda: put("a", "one\nmine\n"))
    start("Do it", workspace, doing(shell("sed -i s/1/one/ a"), shell("touch b"), meanwhile=edit))
    assert command("undo").code == 1
    put("a", "1\nmine\n")
    assert (command("undo").code, files()) == (0, {"a": "1\nmine\n"})
