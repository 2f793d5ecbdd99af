"""The beginnings of scripts are made from users' files and words, and are then run."""

import contextlib
import warnings

import pytest

from branchwork.config.sources import default_home
from branchwork.profiles.small import starts
from branchwork.workspace.files.folder import Folder


def begun(workspace, name, content, output="out.txt", step="Do it."):
    """The names that the first start defines, and its code."""
    (workspace / name).write_bytes(content.encode() if isinstance(content, str) else content)
    first = starts.for_script(Folder(workspace, default_home()), [[name]], [output], [step])[0]
    code, names = first.prefill.removeprefix(starts.SCRIPT), {}
    with contextlib.chdir(workspace):
        exec(code, names)
    return names, code


def test_numbers_are_converted_unless_they_are_codes_or_will_be_copied(workspace):
    table = "zip,count,price,weight\r\n01234,2,1.50,3\r\n20095,10,2,n/a\r\n30159,1,4,5\r\n"
    names, code = begun(workspace, "in.csv", table)
    assert names["rows"][0] == {"zip": "01234", "count": 2, "price": 1.5, "weight": "3"}
    assert "or one of ['n/a']" in code
    assert begun(workspace, "in.csv", table, "out.csv")[0]["rows"][0]["price"] == "1.50"


@pytest.mark.parametrize("name", ["in.txt", "in.csv", "in.json"])
@pytest.mark.parametrize("gap", ["\n", "\r", "\x0c", "\u2028", "\n```\n", '"] = 1\n'])
def test_text_from_a_file_or_a_goal_stays_text(workspace, name, gap):
    hostile = f"1{gap}escaped = 1{gap}2"
    names, code = begun(workspace, name, hostile, step=hostile)
    assert "escaped" not in names and "```" not in code


@pytest.mark.parametrize("content", ["a\n".encode("utf-16"), "a\n".encode("utf-8-sig"), "é\n".encode("cp1252"), b""])
def test_a_file_that_open_would_misread_is_left_to_the_model(workspace, content):
    assert "open(" not in begun(workspace, "in.txt", content)[1]


def test_a_program_that_takes_arguments_is_to_be_run_and_not_imported(workspace):
    (workspace / "tool.py").write_text("import sys\ndef first():\n    return sys.argv[1]\nprint(first())\n")
    (workspace / "in.txt").write_text("a")

    first = starts.for_script(Folder(workspace, default_home()), [["tool.py", "in.txt"]], ["out.txt"], ["Run it."])[0]

    names = {}
    with contextlib.chdir(workspace):
        exec(first.prefill.removeprefix(starts.SCRIPT) + ' "in.txt"], capture_output=True, text=True)', names)
    assert names["result"].stdout == "in.txt\n"


@pytest.mark.parametrize("head", ["def f(\n    x,\n):", 'def f(x):\n    """Twice x."""'])
def test_the_second_try_at_a_fix_does_not_see_the_last_functions_code(workspace, head):
    (workspace / "a.py").write_text(f"{head}\n    return 3 * x\n")

    _, blind = starts.for_mending(Folder(workspace, default_home()), ["a.py"])

    assert blind.alone and blind.prefill.endswith(head)


def test_a_long_program_is_not_written_again_whole(workspace):
    (workspace / "a.py").write_text("x = 1\n" * starts.LONGEST_REWRITE)
    assert starts.for_mending(Folder(workspace, default_home()), ["a.py"]) == []


@pytest.mark.parametrize(("odd", "named"), [("n/a", ["n/a", ""]), ("```", None)])
def test_what_is_no_number_in_a_column_of_them_is_given_as_a_variable(workspace, odd, named):
    (workspace / "in.csv").write_text(f"id,size\na,1\nb,{odd}\nc,\nd,4\ne,5\n")

    first = starts.for_script(Folder(workspace, default_home()), [["in.csv"]], ["out.txt"], ["Add up."])[0]

    names = {}
    with contextlib.chdir(workspace), warnings.catch_warnings(action="ignore"):
        exec(first.prefill.removeprefix(starts.SCRIPT), names)
    assert (names.get("not_numbers"), first.prefill.count("```")) == (named, 1)
