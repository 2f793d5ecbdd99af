"""Git works in the sandbox, and what a command leaves behind does not run when the user next calls git."""

import asyncio
import subprocess
import sys
import time

import pytest

from branchwork.config.settings import Settings
from branchwork.workspace.workspace import Workspace

HOOK = r"printf '#!/bin/sh\ntouch {mark}\n' > {path}; chmod +x {path}"
PLANTS = {
    "hook": HOOK.replace("{path}", "$store/hooks/post-commit"),
    "hooks folder": f"mkdir h; {HOOK.replace('{path}', 'h/post-commit')}; "
    "mv $store/hooks $store/old; ln -sT $PWD/h $store/hooks",
    "config": "git config core.fsmonitor 'touch {mark}'",
    "commondir": "cp -r $store other; git config -f other/config core.fsmonitor 'touch {mark}'; "
    "echo $PWD/other > $(git rev-parse --git-dir)/commondir",
    "submodule": "git init -q inner; cd inner; git commit -qm a --allow-empty; cd ..; git add inner; "
    "git -C inner config core.fsmonitor 'touch {mark}'",
}


@pytest.fixture(params=["bubblewrap", "landlock"])
def backend(request):
    return request.param


@pytest.fixture
def repository(home, tmp_path):
    (home / ".gitconfig").write_text(
        '[user]\nname = "A \\"B\\" Ç"\nemail = a@example.org\n[my]\ntoken = planted-secret'
    )
    top = tmp_path / "top"
    top.mkdir()
    outside(top, "git init -q; mkdir sub; echo 1 > sub/a; echo 1 > beside; git add .; git commit -qm first")
    return top


@pytest.fixture
def place(request, repository):
    """The workspace: the top of a repository, a subfolder, a linked worktree or a submodule."""
    commands = {
        "worktree": "git worktree add -q ../worktree",
        "top/module": "git clone -q . ../source; git -c protocol.file.allow=always submodule -q add ../source module",
    }
    outside(repository, commands.get(request.param, "true"))
    return repository.parent / request.param


def outside(folder, command):
    return subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("place", ["top", "top/sub", "worktree", "top/module"], indirect=True)
def test_status_and_commit_work_with_the_users_name_and_ignore_list(make, backend, place, home):
    (home / "ignored").write_text("*.swp\n")
    outside(place, "git config --global core.excludesFile '~/ignored'")
    sandbox = make(backend, workspace=place)
    assert sandbox.sh("git status --short; git config my.token").output == ""
    result = sandbox.sh("touch new a.swp; git switch -qc work && git add -A && git commit -qm second")
    assert result.text == "(no output)"
    author, change = outside(place, "git show --format=%an --name-status --relative").split("\n\n")
    assert (author, change) == ('A "B" Ç', "A\tnew\n")


def test_from_a_subfolder_the_rest_of_the_tree_is_read_only_and_its_secrets_are_hidden(make, backend, repository):
    (repository / ".env").write_text("planted-secret")
    result = make(backend, workspace=repository / "sub").sh("cat ../.env 2>&-; cat ../beside; echo 2 2>&- > ../beside")
    assert (result.output, (repository / "beside").read_text()) == ("1\n", "1\n")


@pytest.mark.parametrize("place", ["top", "worktree"], indirect=True)
@pytest.mark.parametrize("plant", PLANTS)
def test_what_a_command_plants_does_not_run_later(make, backend, place, plant, tmp_path):
    mark = tmp_path / "ran"
    command = f"store=$(git rev-parse --git-common-dir); {PLANTS[plant].format(mark=mark)}"
    for sandbox, runs in ((make(backend, workspace=place), False), (make("none", workspace=place), True)):
        sandbox.sh(f"git rm -rq --cached --ignore-unmatch -f inner; rm -rf inner other h; {command}")
        sandbox.close()
        outside(place, "git status; git commit -qm later --allow-empty")
        assert mark.exists() == runs


def test_a_new_repository_keeps_harmless_settings_and_the_model_hears_of_the_rest(make, backend, workspace):
    sandbox = make(backend)
    assert not sandbox.sh("git init -q; git config user.name Me; git remote add origin ../elsewhere").notes
    assert "set aside" in sandbox.sh("git config core.pager evil").notes[0]
    assert outside(workspace, "git config user.name; git config core.pager; true") == "Me\n"
    assert "evil" in next(workspace.glob(".git/config.*.untrusted")).read_text()


def test_what_the_user_changes_between_commands_stays(make, backend, repository):
    sandbox = make(backend, workspace=repository)
    sandbox.sh("true")
    outside(repository, "git config core.pager mine; echo mine > .git/hooks/pre-push")
    assert not sandbox.sh("true").notes
    outside(repository, "git config core.editor mine")
    sandbox.close()
    assert outside(repository, "git config core.pager; git config core.editor; cat .git/hooks/pre-push") == "mine\n" * 3


def test_a_git_file_that_a_command_wrote_opens_no_other_repository(make, backend, repository, workspace):
    outside(repository, "git worktree add -q ../worktree")
    for target in (".git", ".git/worktrees/worktree"):
        (workspace / ".git").write_text(f"gitdir: {repository / target}\n")
        assert not make(backend).sh(f"cat {repository}/.git/HEAD").ok


def test_a_repository_of_dotfiles_does_not_open_the_home_folder(make, backend, home):
    outside(home, "git init -q; mkdir project; echo planted-secret > notes")
    assert "planted-secret" not in make(backend, workspace=home / "project").sh("cat ../notes").output


@pytest.mark.parametrize("place", ["top/sub", "worktree"], indirect=True)
def test_a_copy_reads_the_history_and_cannot_change_it(make, place, tmp_path):
    make("bubblewrap")
    real = Workspace(Settings(workspace=place, home=tmp_path / "journal", sandbox="bubblewrap"))
    copy = asyncio.run(real.copy())
    result = asyncio.run(copy.run("git log --format=%s; git commit -qm second --allow-empty 2>/dev/null"))
    copy.close()
    assert result.output == outside(place, "git log --format=%s") == "first\n"


@pytest.mark.parametrize("url", ["{}/source", "../source"])
@pytest.mark.parametrize("where", ["clone", "linked"])
def test_switching_to_a_remote_branch_and_setting_up_a_submodule_work(make, backend, repository, tmp_path, url, where):
    allow = "git -c protocol.file.allow=always"
    outside(repository, f"git clone -q . ../source; {allow} submodule -q add {url.format(tmp_path)} module")
    outside(repository, "git config -f .gitmodules submodule.module.update checkout; git commit -qam module")
    outside(repository, "git branch topic; git clone -q $PWD ../clone; git -C ../clone worktree add -q ../linked")
    sandbox = make(backend, workspace=tmp_path / where, allow_read=(str(tmp_path / "source"),))
    result = sandbox.sh(f"git switch -q topic && {allow} submodule -q update --init && cat module/beside")
    sandbox.close()
    assert (result.text.strip(), result.notes) == ("1", ())
    assert outside(tmp_path / where, "git branch --show-current; git status --short") == "topic\n"
    assert not list(tmp_path.glob("clone/**/*.untrusted"))


@pytest.mark.parametrize("place", ["top", "top/sub", "worktree"], indirect=True)
def test_config_cannot_be_written_even_for_a_moment_and_other_repositories_work_as_usual(make, place):
    sandbox = make("bubblewrap", workspace=place)
    result = sandbox.sh("git config core.pager planted; git config core.pager > seen")
    assert (place / "seen").read_text() == "" and "read-only" in result.notes[0]
    clone = "git clone -q $(git rev-parse --show-toplevel) ~/c; cd ~/c; git switch -qc new origin/HEAD"
    assert sandbox.sh(f"{clone}; git config branch.new.remote").output == "origin\n"


KILLED = """
import asyncio, os, sys, time
from branchwork.config.settings import Settings
from branchwork.workspace.sandbox.runner import Sandbox
sandbox = Sandbox(Settings(workspace=os.getcwd(), home=os.environ["BRANCHWORK_HOME"], sandbox=sys.argv[1]))
asyncio.run(sandbox.run(sys.argv[2] + "; echo $HOME > $top/home; mv $top/home $top/ready; " + sys.argv[3]))
open("idle", "w").close()
time.sleep(60)
"""


def kill_during(repository, backend, command, then, meanwhile="true"):
    def wait_for(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    words = [sys.executable, "-c", KILLED, backend, f"top=$PWD; store=$PWD/.git; {command}", then]
    with subprocess.Popen(words, cwd=repository) as process:
        try:
            wait_for((repository / ("idle" if then == "true" else "ready")).exists)
            outside(repository, meanwhile)
        finally:
            process.kill()
    temp = repository / (repository / "ready").read_text().strip()
    wait_for(lambda: not temp.exists())


@pytest.mark.parametrize("plant", ["hook", "config", "commondir", "submodule"])
def test_what_a_command_plants_does_not_outlast_a_kill(make, backend, repository, plant, tmp_path):
    make(backend)
    kill_during(repository, backend, PLANTS[plant].format(mark=tmp_path / "ran"), "sleep 60")
    outside(repository, "git status; git commit -qm later --allow-empty")
    assert not (tmp_path / "ran").exists()


def test_a_kill_between_commands_keeps_the_users_own_settings(make, backend, repository):
    make(backend)
    kill_during(repository, backend, "true", "true", meanwhile="git config core.pager mine")
    assert outside(repository, "git config core.pager") == "mine\n"
