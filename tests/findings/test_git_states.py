"""A review examines all of a change whose content is here, in any state of git, and says what is not here."""

import os
import shutil
import subprocess

import pytest

import branchwork
from branchwork.report.findings import findings_markdown
from branchwork.testing import call
from tests.findings.hunting import RIGHT, everything_in, fault, in_turn, reviewed, verdict
from tests.scripts import steps, submit, write


def paths(run):
    return sorted(part.path for each in run.result.examined for part in each.parts)


def before(workspace, command, **keywords):
    run = reviewed(workspace, judge=steps(call("shell_before", command=command), verdict()), **keywords)
    return run.requests[1].last.strip()


@pytest.fixture
def lib(tmp_path, git):
    """A submodule that is at the first of its two commits, as of the tag `base`."""
    (source := tmp_path / "lib").mkdir()
    git("init", "-b", "main", source)
    for number in (1, 2):
        (source / "v.py").write_text(f"v = {number}\n")
        git("-C", source, "add", "-A")
        git("-C", source, "commit", "-m", f"Make it {number}")
    git("submodule", "add", source, "deps/lib")
    git("-C", "deps/lib", "checkout", "main~")
    git("commit", "-am", "Add lib")
    git("tag", "base")
    return lambda *words: git("-C", "deps/lib", *words)


@pytest.fixture
def moved(git, lib, put):
    lib("checkout", "main")
    put("calc.py", RIGHT)
    git("commit", "-am", "Move lib")


def test_a_moved_pointer_is_reviewed_as_the_files_that_it_changes(workspace, moved):
    files = everything_in(workspace)
    run = reviewed(workspace, base="base")
    assert (run.result.status, paths(run)) == ("done", ["calc.py", "deps/lib/v.py"])
    assert "-v = 1\n+v = 2" in run.requests[0].text and everything_in(workspace) == files
    assert before(workspace / "deps", "cat lib/v.py", base="base") == "v = 1"


def test_edits_in_a_submodule_are_reviewed_and_fixed(workspace, lib, put):
    put("deps/lib/v.py", "v = 0\n")
    put("deps/lib/new.py", "new = 1\n")
    judge = in_turn(verdict(fault("v is 0", "grep 3 deps/lib/v.py")), verdict())
    run = reviewed(workspace, fix=True, judge=judge, execute=steps(write("deps/lib/v.py", "v = 3\n"), submit()))
    assert [part.path for part in run.result.examined[0].parts] == ["deps/lib/new.py", "deps/lib/v.py"]
    assert (run.result.status, run.findings) == ("done", [("F1", "0", "fixed")])


def test_a_submodule_that_is_added_or_removed(workspace, git, lib):
    assert "deps/lib/v.py (created" in reviewed(workspace, base="base~").requests[0].text
    git("rm", "deps/lib")
    assert "deps/lib/v.py (deleted" in reviewed(workspace).requests[0].text


def test_a_nested_repository_is_compared_with_its_own_last_commit(workspace, git, lib, put, tmp_path):
    git("clone", tmp_path / "lib", "deps/lib/inner")
    git("init", "fresh")
    put("deps/lib/inner/w.py", "w = 1\n")
    put("fresh/x.py", "x = 1\n")
    assert paths(reviewed(workspace)) == ["deps/lib/inner/w.py", "fresh/x.py"]


def test_no_program_runs_that_a_hook_or_a_nested_repository_names(workspace, git, lib, put, tmp_path):
    git("clone", tmp_path / "lib", "inner")
    git("-C", "inner", "config", "filter.own.clean", f"touch {tmp_path}/ran; cat")
    put(".git/hooks/post-index-change", f"#!/bin/sh\ntouch {tmp_path}/ran\n").chmod(0o755)
    put("inner/.git/info/attributes", "* filter=own\n")
    put("inner/v.py", "v = 3\n")
    assert paths(reviewed(workspace)) == ["inner/v.py"] and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("state", ["absent", "stale", "shallow"])
def test_a_submodules_change_that_is_not_here_is_not_passed(workspace, git, lib, moved, tmp_path, state):
    if state == "absent":
        git("submodule", "deinit", "deps/lib")
    elif state == "stale":
        lib("checkout", "main~")
    else:
        shutil.rmtree(workspace / "deps/lib")
        shutil.rmtree(workspace / ".git/modules")
        git("clone", "--depth=1", (tmp_path / "lib").as_uri(), "deps/lib")
    run = reviewed(workspace, base="base")
    assert (run.result.status, paths(run)) == ("unverified", ["calc.py"])
    assert "deps/lib" in run.result.message and "deps/lib" in findings_markdown(run.result)
    failed = reviewed(workspace, base="base", judge=verdict(fault("it is wrong", "false"))).result
    assert failed.status == "failed" and "deps/lib" in findings_markdown(failed)


def test_it_says_so_if_none_of_the_change_is_here(workspace, git, lib):
    lib("checkout", "main")
    git("commit", "-am", "Move lib")
    git("submodule", "deinit", "deps/lib")
    with pytest.raises(branchwork.UsageError, match="deps/lib is not checked out"):
        reviewed(workspace, base="base")


def test_a_submodule_that_did_not_change_need_not_be_here(workspace, git, lib, put):
    git("submodule", "deinit", "deps/lib")
    put("calc.py", RIGHT)
    assert reviewed(workspace).result.status == "done"


@pytest.mark.parametrize("path", ["far/away.py", "node_modules/left/index.js"])
def test_a_changed_file_that_cannot_be_compared_is_not_passed(workspace, git, put, path):
    put(path, "away = 1\n")
    git("add", "-A")
    git("commit", "-m", "Add more")
    put(path, "away = 2\n")
    put("calc.py", RIGHT)
    git("commit", "-am", "Change it")
    git("sparse-checkout", "set", "node_modules")
    result = reviewed(workspace, base="HEAD~").result
    assert result.status == "unverified" and path in result.message


def test_what_git_tracks_is_reviewed_though_a_pattern_ignores_it(workspace, git, lib, put):
    put("build/make (1).py", "make = 1\n")
    git("add", "-f", "build")
    git("commit", "-m", "Add a script")
    git("rm", "-r", "build")
    put("deps/lib/build/rules.py", "rules = 1\n")
    assert paths(reviewed(workspace)) == ["build/make (1).py", "deps/lib/build/rules.py"]


def test_what_a_merge_in_progress_brings_from_the_base_is_no_part_of_it(workspace, git, put):
    git("switch", "main")
    put("later.py", "later = 1\n")
    put("calc.py", RIGHT.replace("a + b", "b + a"))
    git("add", "-A")
    git("commit", "-m", "Later")
    git("switch", "topic")
    with pytest.raises(subprocess.CalledProcessError):
        git("merge", "main")
    assert paths(reviewed(workspace, base="main")) == ["calc.py", "old.py"]


def test_a_new_folder_was_not_there_before(workspace, git, put):
    put("pkg/inner/new.py", "new = 1\n")
    assert before(workspace, "ls") == "calc.py"


@pytest.mark.parametrize("attributes", ["*.bat text eol=crlf", "* text=auto"])
def test_line_ends_and_rights_that_git_does_not_count_are_no_change(workspace, git, put, attributes):
    put(".gitattributes", f"{attributes}\n")
    put("app/run.bat", "one\r\ntwo\r\n")
    git("add", "-A")
    git("commit", "-m", "Add an app")
    put("app/run.bat", "one\r\nthree\r\n").chmod(0o660)
    told = reviewed(workspace / "app").requests[0].text
    assert "run.bat (changed, 2 lines)" in told and "old mode" not in told


def test_odd_names(workspace, git, put):
    names = ["-a.py", ":b.py", "c\nd.py", "e*.py", os.fsdecode(b"f\xe9.py"), " g .py"]
    for name in names:
        put(name, "one\n")
    git("add", "-A")
    git("commit", "-m", "Add names")
    for name in names:
        put(name, "two\n")
    run = reviewed(workspace)
    assert (run.result.status, run.requests[0].text.count("-one\n+two")) == ("done", len(names))
