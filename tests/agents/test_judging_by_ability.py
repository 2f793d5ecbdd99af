"""A milestone that names an ability is judged by that agent."""

import pytest

import branchwork
from branchwork import BaseAgent, Plan, UsageError
from branchwork.testing import ScriptedModel, call
from tests.scripts import script, split, steps, submit, subtask, verdicts, write

REVIEWED = {"description": "the change is tidy", "ability": "review"}
WORK = steps(write("a.txt", "untidy\n"), submit(answer="It is written."))


class Reviewer(BaseAgent):
    """Reviews changes."""

    abilities = ("review",)
    prompt = "You review {{ name }}. {{ criticism }}"
    tools = ("read_file",)


def run(workspace, agent, plan=None, **stages):
    model = ScriptedModel(script(**{"execute": WORK} | stages))
    given = {"plan": plan} if plan else {"goal": "Write a.txt"}
    return branchwork.run(**given, model=model, agents=[agent], workspace=workspace, max_repairs=0), model.requests


def judged(requests):
    return [(seen.ability, seen.task) for seen in requests if "MILESTONE_VERDICT" in seen.functions]


def test_it_gets_the_diff_its_own_prompt_and_tools_and_only_its_own_milestone(workspace):
    result, requests = run(
        workspace, Reviewer, plan=Plan(goal="Write", subtasks=[subtask("A", "it is long", REVIEWED)])
    )
    assert judged(requests) == [("review", "1"), ("task_evaluation", "1"), ("task_evaluation", "0")]
    [seen] = [each for each in requests if each.ability == "review"]
    assert seen.text.startswith("You review A.") and "+untidy" in seen.text and "it is long" not in seen.text
    assert set(seen.functions) == {"MILESTONE_VERDICT", "read_file", "recall"}
    assert [(each.ability, each.outcome) for each in result.tasks[0].milestones] == [
        (None, "judged"),
        ("review", "judged"),
    ]


def test_the_planner_can_ask_for_it_and_its_objection_goes_to_the_next_attempt(workspace):
    model = ScriptedModel(
        script(
            plan=split(subtask("A", REVIEWED)),
            execute=WORK,
            judge=lambda seen: call("MILESTONE_VERDICT", verdicts=[{"met": False, "evidence": "Line 1 is untidy."}]),
        )
    )
    result = branchwork.run("Write", model=model, agents=[Reviewer], workspace=workspace, max_repairs=0)
    assert (result.status, judged(model.requests)) == ("failed", [("review", "1")] * 2)
    assert "Line 1 is untidy." in [seen for seen in model.requests if seen.ability == "task_execution"][-1].text


def test_its_word_on_a_milestone_of_the_goal_does_not_stand_in_for_the_evaluators(workspace):
    plan = Plan(goal="Write", milestones=[REVIEWED], subtasks=[subtask("A")])
    result, requests = run(workspace, Reviewer, plan, judge=lambda seen: verdicts(seen, met=seen.ability == "review"))
    assert (result.status, judged(requests)[:2]) == ("failed", [("review", "0"), ("task_evaluation", "0")])


def in_python(work):
    return type("Linter", (BaseAgent,), {"abilities": ("review",), "work": work})


def asserts(self, task, context):
    (context.workspace / "a.txt").unlink()
    assert "+untidy" not in context.diff, f"not so: {task.milestones[0].description}"
    return True


@pytest.mark.parametrize(
    ("work", "status", "evidence"),
    [
        (lambda *_: True, "done", "Linter found it met."),
        (lambda *_: (False, "Line 1."), "failed", "Line 1."),
        (asserts, "failed", "not so: the change is tidy"),
    ],
)
def test_an_agent_in_python_judges_on_a_copy(workspace, work, status, evidence):
    result, _ = run(workspace, in_python(work), Plan(goal="Write", subtasks=[subtask("A", REVIEWED)]))
    assert (result.status, (workspace / "a.txt").read_text()) == (status, "untidy\n")
    assert result.tasks[0].milestones[0].evidence.startswith(evidence)


@pytest.mark.parametrize("files", [0, 8])
def test_an_agent_in_python_is_told_when_it_judges_and_its_diff_is_not_cut_to_fit_a_prompt(workspace, files):
    def work(self, task, context):
        if context.judging:
            return True, f"{context.diff.count('+line')} {bool(context.diff)}"
        for number in range(files):
            (context.workspace / f"{number}.txt").write_text("line\n" * 5_000)
        return "Written."

    plan = Plan(goal="Write", subtasks=[subtask("A", REVIEWED, ability="review")])
    result, _ = run(workspace, in_python(work), plan)
    assert result.tasks[0].milestones[0].evidence == f"{5_000 * files} {bool(files)}"


@pytest.mark.parametrize(("work", "message"), [(lambda *_: "fine", "returned 'fine'"), (lambda *_: 1 / 0, "ZeroDiv")])
def test_a_judge_in_python_that_gives_no_verdict_stops_the_run_and_fails_no_attempt(workspace, work, message):
    with pytest.raises(UsageError, match=f"Linter.*{message}"):
        run(workspace, in_python(work), Plan(goal="Write", subtasks=[subtask("A", REVIEWED)]))
    result = branchwork.resume(model=ScriptedModel(script()), agents=[in_python(lambda *_: True)], workspace=workspace)
    assert (result.status, result.tasks[0].attempts) == ("done", 1)


@pytest.mark.parametrize("where", ["milestones", "subtasks"])
def test_an_ability_that_nobody_has_is_refused_before_the_run(workspace, where):
    unknown = REVIEWED | {"ability": "reveiw"}
    plan = Plan(goal="Write", **{where: [unknown if where == "milestones" else subtask("A", unknown)]})
    with pytest.raises(UsageError, match="no agent judges with the ability 'reveiw'; the abilities are: review"):
        run(workspace, Reviewer, plan)
