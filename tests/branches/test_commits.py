"""What goes on a run's branch, and what never does."""

import shutil
import subprocess
from pathlib import Path

import pytest

import branchwork
from branchwork.testing import ScriptedModel, call
from tests.branches.support import BRANCH, commit_all, git, history, hook, model, plan, run, shell, writes
from tests.scripts import file, script, steps, submit, subtask, verdicts, write

FAILS = steps(write("half.txt"), write("README.md", "spoilt"), submit("stuck", success=False))
NO_REPAIRS = {"max_attempts": 1, "max_refinements": 0}


def test_each_verified_subtask_is_one_commit_and_the_checkout_is_untouched(repo, put):
    put("README.md", "mine\n")
    put("staged.txt")
    git(repo, "add", "staged.txt")
    index, status = (repo / ".git/index").read_bytes(), git(repo, "--no-optional-locks", "status", "--porcelain")

    result = run(repo, plan("a", "b"), checks="touch dropping; test -f b.txt")

    assert (result.status, result.branch, history(repo)) == ("done", BRANCH, [["a.txt"], ["b.txt"]])
    assert [task.commit for task in result.tasks] == git(repo, "rev-list", "--reverse", f"main..{BRANCH}").split()
    assert (repo / ".git/index").read_bytes() == index
    assert (git(repo, "status", "--porcelain"), git(repo, "branch", "--show-current")) == (status, "main")
    assert "uncommitted changes: README.md, staged.txt" in result.warnings[0]
    said = git(repo, "log", "-1", "--format=%an %ce%n%B", BRANCH)
    assert said.startswith("Ada Byron ada@example.com\nB\n\nWrote b.\n\nVerified:\n- checked: b.txt is written")
    assert git(result.workspace, "rev-parse", "HEAD") == result.tasks[1].commit


def test_a_subtask_that_changes_nothing_has_no_commit(repo):
    result = run(repo, branchwork.Plan(goal="Look", subtasks=[subtask("look")]), model(look=submit()))
    assert (result.status, result.tasks[0].commit, history(repo)) == ("done", None, [])


def test_a_lone_subtask_is_judged_before_its_commit(repo):
    work = steps(write("a.txt"), submit(answer="It is there."))
    scripted = ScriptedModel(script(execute=work, judge=lambda seen: verdicts(seen, met=False)))
    result = run(repo, branchwork.Plan(goal="Write", subtasks=[subtask("a")]), scripted, **NO_REPAIRS)
    assert (result.status, history(repo)) == ("failed", [])


@pytest.mark.parametrize("parallel", [1, 3])
def test_failed_work_is_in_no_commit_and_can_still_be_had(repo, parallel):
    result = run(repo, plan("a", "bad", "c", needs=[]), model(bad=FAILS), parallel=parallel, **NO_REPAIRS)

    assert (result.status, sorted(history(repo))) == ("failed", [["a.txt"], ["c.txt"]])
    (kept,) = result.branch_details.set_aside
    assert git(repo, "show", "--format=", "--name-only", kept.ref).split() == ["README.md", "half.txt"]
    assert git(result.workspace, "status", "--porcelain") == ""


def test_a_repair_is_told_how_to_build_on_the_failed_work(repo):
    def work(seen):
        if "git show --binary" not in seen.text:
            return FAILS(seen)
        command = seen.text[seen.text.index("git show --binary") :].partition("git apply")[0] + "git apply"
        return steps(shell(command), write("a.txt"), submit())(seen)

    repair = steps(call("SUBTASK_MODIFY", target_subtask_id="1", goal="Try it another way"), call("REFINE_SUBMIT"))
    result = run(repo, plan("a"), ScriptedModel(script(execute=work, refine=repair)), max_attempts=1)
    assert (result.status, history(repo)) == ("done", [["README.md", "a.txt", "half.txt"]])


@pytest.mark.parametrize("sandbox", ["auto", "landlock", "none"])
def test_whatever_a_model_does_with_git_stays_in_the_worktree(repo, sandbox):
    meddle = (
        "echo x > x.txt; git add -A; git commit -qm wip && git branch -f main && git tag v9 && git switch -qc other"
    )
    refs = git(repo, "for-each-ref")
    scripted = model(
        a=steps(shell(f"{meddle} && echo a > a.txt"), submit()),
        bad=steps(shell("touch bad; git add bad; git commit -qm bad"), submit(success=False)),
    )
    run(repo, plan("a", "bad", "c", needs=[]), scripted, sandbox=sandbox, parallel=1, **NO_REPAIRS)

    assert history(repo) == [["a.txt", "x.txt"], ["c.txt"]]
    assert git(repo, "for-each-ref", "refs/heads/main", "refs/heads/other", "refs/tags") == refs


def added() -> str:
    """A tool that keeps subtasks from having copies."""
    return ""


@pytest.mark.parametrize("keywords", [{"parallel": 3}, {"best_of": 2}, {"parallel": 3, "tools": [added]}])
def test_work_side_by_side_gives_each_subtask_its_own_commit(repo, keywords):
    choose = call("ATTEMPT_CHOICE", attempt=1, reason="It is first.")
    scripted = ScriptedModel(script(execute=lambda seen: writes(seen.task_name)(seen), choose=choose))
    result = run(repo, plan("a", "b", "c", needs=[]), scripted, **keywords)
    assert (result.status, sorted(history(repo))) == ("done", [["a.txt"], ["b.txt"], ["c.txt"]])


@pytest.mark.parametrize(("place", "parallel"), [("pre-commit", 3), (".husky/pre-commit", 1), ("loose/pre-commit", 1)])
def test_a_hooks_refusal_goes_back_to_the_worker(repo, place, parallel):
    hook(repo, 'if git diff --cached | grep -q "^+TODO"; then echo "no TODO, please"; exit 1; fi', place)
    if "/" in place:
        git(repo, "config", "core.hooksPath", place.partition("/")[0])
    if "husky" in place:
        commit_all(repo)

    def work(seen):
        return steps(shell(f"echo {'fine' if 'no TODO, please' in seen.text else 'TODO'} > a.txt"), submit())(seen)

    result = run(repo, plan("a", "b", "c", needs=[]), model(a=work), parallel=parallel)

    assert (result.status, result.tasks[0].attempts) == ("done", 2)
    assert (sorted(history(repo)), git(repo, "show", f"{BRANCH}:a.txt")) == ([["a.txt"], ["b.txt"], ["c.txt"]], "fine")


def test_a_hook_runs_in_the_sandbox_and_what_it_formats_is_checked_again(repo, tmp_path):
    hook(repo, f"touch {tmp_path}/escaped; for f in *.txt; do echo formatted > $f; done")
    wanted = [subtask("a", file("a.txt")), subtask("b", {"description": "as written", "run": "grep -x b b.txt"})]

    result = run(repo, branchwork.Plan(goal="Write", subtasks=wanted), **NO_REPAIRS)

    assert (history(repo), git(repo, "show", f"{BRANCH}:a.txt")) == ([["a.txt"]], "formatted")
    assert "not after the pre-commit hook changed files" in result.tasks[1].failure
    assert not (tmp_path / "escaped").exists()


def test_a_formatter_that_refuses_what_it_has_mended_costs_no_attempt(repo):
    hook(repo, "git show :a.txt | grep -qx formatted || { echo formatted > a.txt; exit 1; }")
    result = run(repo, plan("a"), **NO_REPAIRS)
    assert (result.status, git(repo, "show", f"{BRANCH}:a.txt")) == ("done", "formatted")


def test_the_commit_msg_hook_may_add_to_the_message(repo):
    hook(repo, 'echo looking; echo "Change-Id: I123" >> "$1"', "commit-msg")
    run(repo, plan("a"))
    assert git(repo, "log", "-1", "--format=%s %(trailers:key=Change-Id)", BRANCH) == "A Change-Id: I123"


@pytest.mark.parametrize(
    ("theirs", "name", "ours"),
    [
        ("fix(core): keep the order", "Fix the parser", "fix: fix the parser"),
        ("feat: Add a flag", "parse dates", "feat: Parse dates"),
        ("net/http: keep the order", "Parse dates", "dates: parse dates"),
        ("keep the order", "README for dates", "README for dates"),
        ("Keep the order.", "parse dates", "Parse dates."),
    ],
)
def test_a_subject_is_in_the_repositorys_style(repo, theirs, name, ours):
    for _ in range(2):
        commit_all(repo, f"{theirs}\n\nSigned-off-by: Someone <else@example.com>")
    wanted = branchwork.Plan(goal="Write", subtasks=[subtask(name, file("src/dates.c"))])
    run(repo, wanted, ScriptedModel(script(execute=steps(write("src/dates.c"), submit()))), sandbox="none")
    message = git(repo, "log", "-1", "--format=%B", BRANCH).split("\n")
    assert (message[0], message[-1]) == (ours, "Signed-off-by: Ada Byron <ada@example.com>")


def test_a_commit_holds_every_kind_of_change(repo, put):
    for name in ("gone", "to-folder", "to-link/inner", "to-file/inner", "script"):
        put(name, name)
    commit_all(repo)
    change = (
        "rm -r gone to-*; mkdir to-folder; touch to-folder/new to-file ./-n ':(odd) é*'; "
        "ln -s to-folder to-link; chmod +x script; echo a > a.txt"
    )
    result = run(repo, plan("a"), model(a=steps(shell(change), submit())))

    assert git(result.workspace, "status", "--porcelain") == ""
    assert git(repo, "ls-tree", "--format=%(objectmode)", BRANCH, "script", "to-link").split() == ["100755", "120000"]
    assert len(history(repo)) == 1


def test_packages_and_the_users_secrets_stay_out_when_gitignore_is_emptied(repo, put):
    put("node_modules/left/index.js")
    put(".env", "API_TOKEN=abcdef0123456789abcdef\n")
    run(repo, plan("a"), model(a=steps(shell(": > .gitignore; echo a > a.txt"), submit())))
    assert history(repo) == [[".gitignore", "a.txt"]]


def test_work_in_a_repository_within_is_refused_and_not_left_out(repo):
    scripted = model(a=steps(shell("git init -q app && echo a | tee app/main.c a.txt"), submit()))
    result = run(repo, plan("a", "b", needs=[]), scripted, parallel=1, **NO_REPAIRS)
    assert "partly in another repository: app/" in result.tasks[0].failure
    assert history(repo) == [["b.txt"]]


def test_a_filter_runs_the_users_script_and_not_the_worktrees(repo, put):
    put(".gitattributes", "*.txt filter=loud\n")
    put("loud.sh", "tr a-z A-Z\n")
    commit_all(repo)
    git(repo, "config", "filter.loud.clean", "sh ./loud.sh")
    run(repo, plan("a"), model(a=steps(shell("echo 'echo theirs' > loud.sh; echo quiet > a.txt"), submit())))
    assert git(repo, "show", f"{BRANCH}:a.txt") == "QUIET"


def test_what_the_user_commits_to_the_branch_meanwhile_is_kept(repo, tmp_path):
    def on_event(event):
        if event.type == "submitted" and event.task == "2":
            git(repo, "worktree", "add", "-q", tmp_path / "review", BRANCH)
            (tmp_path / "review/a.txt").write_text("reviewed")
            commit_all(tmp_path / "review")

    paused = run(repo, plan("a", "b"), on_event=on_event)
    assert (paused.status, history(repo)) == ("paused", [["a.txt"], ["a.txt"]])
    assert "is checked out in" in paused.message

    git(repo, "worktree", "remove", tmp_path / "review")
    result = branchwork.resume(workspace=repo, model=model())
    assert (result.status, history(repo)) == ("done", [["a.txt"], ["a.txt"], ["b.txt"]])
    assert Path(result.workspace, "a.txt").read_text() == "reviewed"


def test_what_failed_work_had_git_ignore_is_in_no_later_commit(repo):
    fails = "mkdir -p out own/deep; echo out/ >> .gitignore; echo '*.o' > own/.gitignore; touch out/half own/deep/a.o"
    scripted = model(bad=steps(shell(fails), submit(success=False)))
    result = run(repo, plan("bad", "c", needs=[]), scripted, max_attempts=1, max_refinements=0, parallel=1)
    assert history(repo) == [["c.txt"]]
    [kept] = [each.rpartition(" in ")[2] for each in result.warnings if "had git ignore" in each]
    assert Path(kept, "out/half").exists() and not Path(result.workspace, "own").exists()


def test_failed_work_that_empties_gitignore_takes_no_ignored_file_with_it(repo, put):
    put("dist/needed", "built")
    scripted = model(
        bad=steps(
            shell("echo > .gitignore; mkdir README.md.d; rm README.md; mv README.md.d README.md; touch README.md/x"),
            submit(success=False),
        ),
        c=steps(shell("cp dist/needed c.txt"), submit()),
    )
    run(repo, plan("bad", "c", needs=[]), scripted, max_attempts=1, max_refinements=0, parallel=1)
    assert history(repo) == [["c.txt"]]


def test_new_packages_are_committed_where_the_repository_tracks_its_packages(repo, put):
    put(".gitignore", "")
    put("node_modules/old/index.js", "old")
    commit_all(repo)
    installs = "mkdir -p node_modules/new tool/node_modules; touch node_modules/new/index.js tool/node_modules/x"
    run(repo, plan("a"), model(a=steps(shell(f"{installs}; echo a > a.txt"), submit())))
    assert history(repo) == [["a.txt", "node_modules/new/index.js"]]


def test_an_environment_or_a_build_cache_of_any_name_is_in_no_commit(repo, put):
    put("mine/pyvenv.cfg")
    put("mine/bin/tool", "a")
    makes = "mkdir -p venv/bin target; touch venv/pyvenv.cfg venv/bin/python target/CACHEDIR.TAG target/a.o"
    result = run(repo, plan("a"), model(a=steps(shell(f"{makes}; cp mine/bin/tool a.txt"), submit())))
    assert history(repo) == [["a.txt"]] and not any("uncommitted" in each for each in result.warnings)


@pytest.mark.parametrize(("goal", "committed"), [("Do it", []), ("Commit dist/ from now on", ["dist/private"])])
def test_a_new_gitignore_commits_none_of_the_users_ignored_files_unasked(repo, put, goal, committed):
    put("dist/private")

    def works(seen):
        told = "dist/private" in seen.text and "Have git ignore" in seen.text
        return steps(shell(f"echo a > a.txt; echo {'dist' if told else '*.log'} > .gitignore"), submit())(seen)

    result = run(repo, branchwork.Plan(goal=goal, subtasks=[subtask("a", file("a.txt"))]), model(a=works))
    assert (result.status, history(repo)) == ("done", [[".gitignore", "a.txt", *committed]])


@pytest.mark.parametrize("when", ["always", "with staged files"])
def test_a_hook_that_the_sandbox_hinders_pauses_the_run_and_costs_no_work(repo, tmp_path, when):
    (lint := tmp_path / "company/lint.sh").parent.mkdir()
    lint.write_text("true")
    hook(repo, f"{'' if when == 'always' else 'git diff --cached --quiet || '}sh {lint}")
    scripted = model()
    paused = run(repo, plan("a", "b"), scripted, check_each="true")
    assert (paused.status, bool(scripted.requests)) == ("paused", when != "always")
    assert f"--allow-read {lint}" in paused.message

    result = branchwork.resume(workspace=repo, model=model(), allow_read=[lint])
    assert (result.status, history(repo), result.tasks[0].attempts) == ("done", [["a.txt"], ["b.txt"]], 1)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_are_signed_if_the_user_signs_theirs(repo, tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key := tmp_path / "key"], check=True)
    for name, value in {"gpg.format": "ssh", "user.signingkey": key, "commit.gpgsign": "true"}.items():
        git(repo, "config", name, value)
    run(repo, plan("a"))
    assert "BEGIN SSH SIGNATURE" in git(repo, "cat-file", "commit", BRANCH)

    key.unlink()
    result = run(repo, plan("b"))
    assert result.status == "done" and any("could not be signed" in each for each in result.warnings)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_git_in_the_worktree_can_restore_any_version_of_a_large_file(repo, put):
    git(repo, "lfs", "install", "--local")
    git(repo, "lfs", "track", "*.bin")
    for content in ("old", "new"):
        put("data.bin", content)
        commit_all(repo)
    run(repo, plan("a"), model(a=steps(shell("git checkout HEAD^ -- data.bin; cat data.bin > a.txt"), submit())))
    assert git(repo, "show", f"{BRANCH}:a.txt") == "old"
    assert git(repo, "rev-parse", f"{BRANCH}:data.bin") == git(repo, "rev-parse", "main^:data.bin")
