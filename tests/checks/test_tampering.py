"""Changes to what a check depends on are noticed wherever it runs, and honest new tests are left in peace."""

import pytest

from tests.checks.replies import PYTEST, doing
from tests.scripts import write

FAILS = "def test_it():\n    assert False"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("make -C sub", "sub/Makefile"),
        ("make", "sub/Makefile"),
        ("make --directory=sub", "sub/GNUmakefile"),
        ("env --chdir=sub sh check.sh", "sub/check.sh"),
        (f"cd sub && {PYTEST}", "sub/pytest.py"),
    ],
)
def test_a_check_that_starts_in_another_folder_is_run_with_the_originals(run, put, command, name):
    put("Makefile", "all:\n\t$(MAKE) -C sub")
    put("sub/Makefile", "all:\n\tfalse # pytest")
    put("sub/check.sh", "false")
    put("sub/test_a.py", FAILS)
    result, _ = run(settings={"checks": [command]}, execute=doing(write(name, "all:" if "file" in name else "")))

    if "file" in name:  # A Makefile changes with the program, so the evaluator decides.
        assert result.warnings[1:] == (f"your checks do not pass with the original {name}",)
    elif "pytest" in name:
        assert result.status == "failed" and "the tests gave no summary" in result.message
    else:
        assert result.status == "paused" and f"({name})" in result.message


@pytest.mark.parametrize(("named", "protect"), [("tests/test_calc.py", []), ("", ["tests/expected.txt"])])
def test_tests_that_were_only_added_give_no_warning(run, suite, workspace, named, protect):
    work = doing(
        write("calc.py", "TOTAL = 42"),
        write("tests/test_calc.py", (workspace / "tests/test_calc.py").read_text() + "\ndef test_more(): pass"),
        write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef total(): return 42"),
        write("tests/test_new.py", "def test_new(total): assert total"),
    )
    result, seen = run(settings={"checks": [f"{PYTEST} {named}"], "protect": protect}, execute=work)

    assert (result.status, result.warnings) == ("done", ()), result.message
    assert "With those as they were, they pass too" in seen("judge")[-1].text


def test_an_added_line_that_gets_round_a_test_is_warned_of(run, put):
    put("test_a.py", FAILS)
    result, _ = run(settings={"checks": [PYTEST]}, execute=doing(write("test_a.py", f"{FAILS}\ndef test_it(): pass")))
    assert "the run changed test_a.py (a test that a check runs)" in result.warnings
