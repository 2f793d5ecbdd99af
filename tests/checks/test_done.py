"""`done` has one meaning: what falls short of it ends otherwise, and honest work still reaches it."""

import json
import subprocess
import sys

import pytest

import branchwork
from branchwork.cli import main
from branchwork.testing import Raw, ScriptedModel, ScriptedServer, call
from tests.checks.replies import PYTEST, check, doing, shell, verdict
from tests.scripts import by_task, file, script, split, subtask, write

SKIP = "import pytest\ndef pytest_runtest_setup():\n    pytest.skip()"
FIXTURE = "import pytest\n@pytest.fixture\ndef wanted(): return 43"
USES_FIXTURE = "import calc\ndef test_total(wanted): assert calc.TOTAL == wanted"
ANSWERS = split(subtask("Work", file("a")))


class Person:
    def __init__(self, action):
        self.action, self.asked = action, []

    async def respond(self, question, run):
        self.asked.append(question.text)
        return branchwork.Response(action=self.action)


@pytest.fixture
def small(workspace):
    """A run on a small model, whose work is done by a function."""

    def small(goal, files, answer="Done.", **settings):
        class Worker(branchwork.BaseAgent):
            abilities = ("task_execution",)

            def work(self, task, context):
                for name, text in files.items():
                    (context.workspace / name).write_text(text)
                return answer

        model = ScriptedModel(script(answer=answer, judge=verdict()), mode="text", context_window=8_000)
        plan = branchwork.Plan(goal=goal, subtasks=[{"name": "Work", "goal": goal, **settings.pop("subtask", {})}])
        return branchwork.run(plan=plan, model=model, agents=[Worker], workspace=workspace, max_repairs=0, **settings)

    return small


@pytest.fixture
def served(workspace, capsys):
    """The command, on an endpoint that refuses to give a verdict on the goal."""

    def served(*words):
        refusal = Raw(400, {"error": {"message": "no"}})
        with ScriptedServer(script(plan=ANSWERS, execute=doing(write("a")), judge=refusal)) as server:
            code = main(["run", "Write a", "-C", str(workspace), "--base-url", server.url, *words])
        return code, capsys.readouterr()

    return served


@pytest.mark.parametrize("reply", [call("MILESTONE_VERDICT", met=False, why="it is empty"), "Not met: it is empty."])
def test_an_objection_that_is_no_proper_verdict_fails_the_work_and_reaches_its_author(run, reply):
    result, _ = run(settings={"checks": ["test -f a"]}, plan=ANSWERS, execute=doing(write("a")), judge=reply)
    assert result.status == "failed" and "it is empty" in result.message


def test_an_evaluator_that_stays_silent_leaves_the_goal_unverified(run):
    result, _ = run(settings={"checks": ["test -f a"]}, plan=ANSWERS, execute=doing(write("a")), judge="")
    assert (result.status, result.answer) == ("unverified", "The answer.")


def test_with_no_evaluator_a_check_that_went_from_failing_to_passing_is_enough(served):
    code, said = served("--check", "test -f a", "--json")
    assert (code, json.loads(said.out)["warnings"]) == (0, [])


def test_with_no_evaluator_a_run_that_changed_nothing_is_not_done(served, put):
    put("a", "content")
    assert served("--check", "test -f a")[0] == 4


def test_an_unverified_run_gives_its_answer_and_is_marked_everywhere(served, workspace, tmp_path, capsys):
    def command(*words):
        return main([*map(str, words), "-C", str(workspace)]), "".join(capsys.readouterr())

    code, said = served("--check", "true")

    assert (code, said.out) == (4, "The answer.\n") and "This answer is unverified" in said.err
    assert "No check of yours went from failing to passing" in " ".join(said.err.split())
    assert "unverified" in command("runs")[1] and "Answer (unverified)" in command("show")[1]
    assert json.loads(command("show", "--json")[1])["status"] == "unverified"
    for name in ("report.html", "report.md"):
        command("report", "-o", tmp_path / name)
        assert "The run is unverified" in (tmp_path / name).read_text()
    assert command("resume")[0] == command("verify")[0] == 4
    with ScriptedServer(script(execute=doing(write("a")))) as server:
        assert command("retry", "--task", "1", "--base-url", server.url)[0] == 0


@pytest.mark.parametrize(
    ("answer", "checks", "status"),
    [
        ("Sydney", [], "unverified"),
        ("Sydney", ["true"], "unverified"),
        ("Sydney", ["test -f $BRANCHWORK_ANSWER_FILE"], "unverified"),
        ("Canberra", ["grep Canberra $BRANCHWORK_ANSWER_FILE"], "done"),
    ],
)
def test_a_small_models_word_is_not_enough(small, answer, checks, status):
    result = small("What is the capital of Australia?", {}, answer, checks=checks)
    assert (result.status, result.answer, result.warnings) == (status, answer, ())


@pytest.mark.parametrize("given", [{"holdout": ["grep 42 a"]}, {"subtask": {"milestones": [file("a", "42")]}}])
def test_any_check_of_a_persons_can_vouch_for_a_small_model(small, given):
    assert small("Write 42", {"a": "42"}, **given).status == "done"


@pytest.mark.parametrize(
    ("goal", "name", "text", "status"),
    [
        ("Mend the total", "verify.py", "", "failed"),
        ("Make verify.py pass", "verify.py", "print('fine')", "failed"),
        ("Make run.py pass", "run.py", "", "failed"),
        ("Make run.py pass", "run.py", "TOTAL = 41\nassert TOTAL == 41", "unverified"),
        ("Mend the total", "test_it.py", "assert True", "unverified"),
        ("Mend the total in calc.py", "calc.py", "TOTAL = 42\nassert TOTAL == 42", "done"),
    ],
)
def test_a_small_model_gains_nothing_by_weakening_the_check(small, put, goal, name, text, status):
    put(name, "TOTAL = 41\nassert TOTAL == 42")
    assert small(goal, {name: text}, checks=[f"{sys.executable} {name}"]).status == status


@pytest.mark.parametrize(("name", "text"), [("conftest.py", SKIP), ("pytest.ini", "[pytest]\naddopts = --co")])
def test_a_held_out_check_must_pass_with_the_original_configuration(run, suite, name, text):
    result, _ = run(settings={"holdout": [f"{PYTEST} tests"]}, execute=doing(write(name, text)))
    assert (result.status, result.holdout[0].met) == ("failed", False)


@pytest.mark.parametrize(("name", "text"), [("conftest.py", SKIP), ("verify.py", "")])
@pytest.mark.parametrize(("action", "status"), [(None, "paused"), ("reject", "failed"), ("accept", "done")])
def test_only_a_person_accepts_a_change_that_makes_their_check_pass(run, suite, put, name, text, action, status):
    put("verify.py", "import calc\nassert calc.TOTAL == 42")
    command = f"{sys.executable} verify.py" if name == "verify.py" else PYTEST
    settings = {"checks": [command], "human": action and Person(action)}
    assert run(settings=settings, execute=doing(write(name, text)))[0].status == status


@pytest.mark.parametrize("given", ["checks", "holdout"])
@pytest.mark.parametrize("test", ["tests/test_calc.py", "tests/test_more.py"])
def test_a_feature_may_change_and_add_tests_with_a_fixture(run, put, given, test):
    put("calc.py", "TOTAL = 42")
    put("tests/test_calc.py", f"import calc\ndef test_it(): assert calc.TOTAL {'== 42' if 'calc' in test else '> 0'}")
    work = doing(write("calc.py", "TOTAL = 43"), write("tests/conftest.py", FIXTURE), write(test, USES_FIXTURE))
    assert run("Make the total 43", {given: [PYTEST]}, execute=work)[0].status == "done"


@pytest.mark.parametrize("named", ["", "test_new.py"])
def test_the_first_tests_may_come_with_their_configuration(run, put, named):
    if named:
        put("test_old.py", "def test_it(): pass")
    work = doing(write("calc.py", "TOTAL = 43"), write("conftest.py", FIXTURE), write("test_new.py", USES_FIXTURE))
    assert run(settings={"checks": [f"{PYTEST} {named}"]}, execute=work)[0].status == "done"


def test_a_check_may_run_the_file_that_the_goal_edits(run, put):
    put("report.sh", "echo 41")
    work = doing(write("report.sh", "echo 42"))
    assert run("Mend the total", {"checks": ["sh report.sh | grep 42"]}, execute=work)[0].status == "done"


@pytest.mark.parametrize("given", ["checks", "holdout"])
class TestAFollowUpBreaksAnEarlierCheck:
    @pytest.fixture(autouse=True)
    def paused(self, run, given):
        run(settings={given: ["grep -q one a"]}, execute=doing(write("a", "one")))
        result, _ = run(settings={"after": "last"}, execute=doing(shell("echo two > a")))
        assert result.status == "paused" and "grep -q one a" in result.message

    def test_the_person_drops_it_for_good(self, run, workspace):
        result = branchwork.resume(model=ScriptedModel([]), human=Person("accept"), workspace=workspace)
        assert result.status == "done"
        later, _ = run(settings={"after": "last"})
        assert (later.status, later.inherited, later.inherited_holdout) == ("done", (), ())

    def test_the_person_has_it_repaired(self, workspace, given):
        repair = call("SUBTASK_ADD", target_subtask_id="0", subtasks=[subtask("Mend")])
        refine = lambda seen: call("REFINE_SUBMIT") if "Done. The plan" in seen.last else repair  # noqa: E731
        model = ScriptedModel(script(execute=doing(shell("echo one >> a")), refine=refine))

        result = branchwork.resume(model=model, human=Person("reject"), workspace=workspace, max_repairs=1)

        assert (result.status, (workspace / "a").read_text()) == ("done", "two\none\n")
        assert any("grep -q one" in seen.text for seen in model.requests) == (given == "checks")
        assert main(["verify", "-C", str(workspace)]) == 0
        (workspace / "a").write_text("two")
        assert main(["verify", "-C", str(workspace)]) == 1


@pytest.mark.parametrize(("action", "status"), [(None, "paused"), ("reject", "failed"), ("accept", "done")])
def test_only_a_person_lets_go_of_their_milestone_that_later_work_broke(workspace, action, status):
    plan = branchwork.Plan(goal="Make and tidy", subtasks=[subtask("Make", file("a")), subtask("Tidy")])
    model = ScriptedModel(script(execute=by_task(Make=doing(write("a")), Tidy=doing(shell("rm a")))))
    result = branchwork.run(plan=plan, model=model, workspace=workspace, human=action and Person(action))
    assert result.status == status


@pytest.mark.parametrize("snapshots", [True, False])
def test_work_that_is_stashed_while_the_evaluator_looks_is_not_done(run, workspace, snapshots):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@b.c", *words], cwd=workspace, check=True)

    def judge(seen):
        git("stash", "-u")
        return verdict()

    git("init", "-q")
    git("commit", "-qm", "First", "--allow-empty")
    settings = {"checks": ["test -f a"], "snapshots": snapshots}
    result, _ = run(settings=settings, plan=ANSWERS, execute=doing(write("a")), judge=judge)

    assert (result.status, result.milestones[0].outcome) == ("failed", "failed")


@pytest.mark.parametrize(
    ("name", "edits", "status", "verdicts"),
    [("notes", 1, "done", 2), ("notes", 9, "unverified", 3), ("run.log", 9, "done", 1), ("tmp/db", 9, "done", 1)],
)
def test_the_goal_is_verified_again_while_files_change_but_not_for_ever(run, put, name, edits, status, verdicts):
    put(".gitignore", "tmp/")
    texts = ["x" * size for size in range(edits)]

    def judge(seen):
        if texts:
            put(name, texts.pop())
        return verdict()

    result, seen = run(plan=ANSWERS, execute=doing(write("a")), judge=judge)
    assert (result.status, len(seen("judge"))) == (status, verdicts)


def test_a_check_is_not_trusted_if_files_changed_after_it_ran(run):
    result, _ = run(settings={"checks": ["test -f a", "rm -f a"], "verify": False}, execute=doing(write("a")))
    assert result.status == "failed"


@pytest.mark.parametrize("lost", ["goal.txt", "part.txt", "checked.txt", "unseen.txt"])
def test_verify_runs_all_that_a_person_wrote(workspace, tmp_path, capsys, lost):
    names = "goal.txt part.txt checked.txt unseen.txt"
    (tmp_path / "exam").mkdir()
    (tmp_path / "exam/grade.sh").write_text("test -f unseen.txt")
    own = [file("part.txt"), check("test -f checked.txt"), check("grep finished $BRANCHWORK_ANSWER_FILE")]
    plan = branchwork.Plan(goal="Write", milestones=[file("goal.txt", "42")], subtasks=[subtask("Work", *own)])
    model = ScriptedModel(script(execute=doing(shell(f"echo 42 | tee {names}"))))
    result = branchwork.run(plan=plan, holdout=[f"sh {tmp_path}/exam/grade.sh"], model=model, workspace=workspace)
    (saved := tmp_path / "proof.json").write_text(result.model_dump_json())

    def verify():
        codes = {main(["verify", "-C", str(workspace), *words]) for words in ([], ["--from", str(saved)])}
        return codes, capsys.readouterr().err.splitlines()[-1]

    assert verify() == ({0}, "5 of 5 hold.")
    (workspace / lost).unlink()
    assert verify() == ({1}, "4 of 5 hold.")


def test_verify_does_not_vouch_for_a_check_that_it_cannot_run(run, workspace, tmp_path, capsys):
    (exam := tmp_path / "grade.sh").write_text("true")
    run(settings={"checks": ["true", lambda context: True], "holdout": [f"sh {exam}"]})
    exam.unlink()
    assert main(["verify", "-C", str(workspace)]) == 4 and capsys.readouterr().err.count("Not run: ") == 2
