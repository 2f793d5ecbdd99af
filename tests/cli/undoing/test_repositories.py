"""What belongs to the user's repository comes back, also from where a snapshot would not look."""

import pytest

from tests.cli.undoing.support import COMMIT, GIT


@pytest.fixture
def place(request, sh, workspace, monkeypatch):
    """A folder whose repository lies outside it, and has a branch `x` and a stash."""
    sh(f"git init -qb main; mkdir sub; echo 1 | tee a > sub/b; {COMMIT} one; git worktree add -q ../linked")
    sh(f"git checkout -qb x; echo x > c; {COMMIT} x; git checkout -q main; echo 5 >> a; {GIT} stash -q")
    monkeypatch.chdir(folder := (workspace / request.param).resolve())
    return folder


@pytest.mark.parametrize("place", ["sub", "../linked"], indirect=True)
@pytest.mark.parametrize("packs", ["true", "git pack-refs --all"])
def test_a_branch_and_a_stash_come_back_to_a_repository_outside_the_workspace(command, work, sh, place, packs):
    branch, stash = sh(f"git rev-parse x stash; {packs}").split()
    work("git branch -D x; git stash drop")
    assert "version history was removed" in command("run", "Do it").err
    sh("git branch mine")
    assert command("undo").code == 0
    assert sh(f"git rev-parse x refs/stashes/{stash[:10]}; git branch --list mine").split() == [branch, stash, "mine"]


@pytest.mark.parametrize("place", ["sub"], indirect=True)
def test_a_branch_that_was_rewritten_from_a_subfolder_keeps_its_old_commits(command, work, sh, place):
    old = sh("git rev-parse x")
    work("git branch -f x main; rm b")
    command("run", "Do it")
    command("undo")
    assert sh(f"git rev-parse x-before-{old[:10]}") == old and (place / "b").exists()


@pytest.mark.parametrize("place", ["sub"], indirect=True)
def test_a_branch_whose_commits_are_gone_is_named_and_leaves_no_broken_ref(command, work, sh, place):
    work("git branch -D x; git reflog expire --expire=now HEAD; git gc -q --prune=now")
    assert "no copy was kept: x in" in command("run", "Do it").err
    assert "not undone: x in" in command("undo").out
    assert sh("git fsck 2>&1; git branch --list x") == ""


@pytest.mark.parametrize("folder", ["node_modules", "action/node_modules", ".venv", "tagged"])
@pytest.mark.parametrize("harm", ["echo gone > {}/p/i.js", "git rm -qrf {}", "git rm -qrf --cached {0}; rm {0}/p/i.js"])
def test_a_tracked_file_among_installed_packages_is_kept(command, run, sh, put, workspace, folder, harm):
    put(f"{folder}/p/i.js", "patched\n")
    put("tagged/CACHEDIR.TAG", "")
    sh(f"git init -q; {COMMIT} one; echo mine >> {folder}/p/i.js")
    run(harm.format(folder))
    assert "-mine" in command("diff").out
    assert command("undo").code == 0
    assert (workspace / folder / "p/i.js").read_text() == "patched\nmine\n"


def test_parallel_edits_to_a_tracked_package_are_both_kept(command, work, sh, put, workspace):
    put("node_modules/p/i.js", "1\n2\n3\n4\n5\n")
    sh(f"git init -q; {COMMIT} one")
    work(*(f"sed -i s/{line}/x/ node_modules/p/i.js" for line in (1, 5)), needs=[])
    assert command("run", "Do it", "--parallel", 2).code == 0
    assert (workspace / "node_modules/p/i.js").read_text() == "x\n2\n3\n4\nx\n"
