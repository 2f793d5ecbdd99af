import pytest

import branchwork
from branchwork import Ability, BaseAgent, UsageError
from branchwork.testing import ScriptedModel, ScriptedServer, call
from tests.scripts import script, split, stage, steps, submit, subtask

POEM = split(subtask("Poem", ability="poetry"))


class Poet(BaseAgent):
    """Writes verse.

    This paragraph is for programmers.
    """

    abilities = ("poetry",)
    prompt = "You are a poet, at work on {{ name }}."
    tools = ("read_file",)


def agent(**attributes):
    return type("Custom", (Poet,), attributes)


def run(workspace, agents, mode="tools", **stages):
    model = ScriptedModel(script(**{"plan": POEM} | stages), mode=mode)
    result = branchwork.run("A poem", model=model, agents=agents, workspace=workspace)
    return result, lambda wanted: [seen for seen in model.requests if stage(seen) == wanted]


def test_the_last_agent_for_an_ability_wins(workspace):
    _, requests = run(workspace, [Poet, agent(prompt="You are the later one.")])
    assert requests("execute")[0].text.startswith("You are the later one.")


def test_a_planner_cannot_be_given_another_kind_of_work(workspace):
    wrong = type("Custom", (branchwork.PlanGenerateAgent,), {"abilities": ("poetry",)})
    with pytest.raises(UsageError, match="Custom is a PlanGenerateAgent, which cannot do poetry"):
        run(workspace, [wrong])


def test_an_unknown_ability_goes_back_to_the_planner_with_the_list(workspace):
    result, requests = run(workspace, [Poet], plan=steps(split(subtask("Poem", ability="rhyming")), POEM))
    first, second = requests("plan")
    assert "poetry: Writes verse." in first.text and "programmers" not in first.text
    assert "rhyming" in second.last and "poetry" in second.last
    assert (result.status, result.tasks[0].ability) == ("done", "poetry")


def test_an_agent_has_its_own_prompt_and_only_its_own_tools(workspace):
    _, requests = run(workspace, [Poet], execute=steps(call("write_file", path="a", content="b"), submit()))
    first, second = requests("execute")
    assert first.text.startswith("You are a poet, at work on Poem.")
    assert set(first.functions) == {"read_file", "recall", "SUBTASK_SUBMIT"}
    assert "no tool 'write_file'" in second.last and not (workspace / "a").exists()


def test_an_agent_with_no_tools_can_answer_in_text_mode(workspace):
    result, _ = run(workspace, [agent(tools=())], mode="text", execute="Roses are red.")
    assert (result.status, result.tasks[0].result) == ("done", "Roses are red.")


def test_an_agent_replaces_a_built_in(workspace):
    class Shouter(BaseAgent):
        abilities = (Ability.SUMMARIZATION,)

        async def parse(self, *args, **kwargs):
            message, usage = await super().parse(*args, **kwargs)
            return message.model_copy(update={"content": message.content.upper()}), usage

    assert run(workspace, [Poet, Shouter])[0].answer == "THE ANSWER."


def test_an_agent_can_bring_its_own_placeholders(workspace):
    class Sonneteer(Poet):
        prompt = "Write {{ lines }} lines."

        def fill_in_placeholders(self, placeholders):
            return super().fill_in_placeholders({**placeholders, "system": {**placeholders["system"], "lines": 14}})

    assert run(workspace, [Sonneteer])[1]("execute")[0].text.startswith("Write 14 lines.")


@pytest.mark.parametrize(("models", "poet"), [({}, "own"), ({"poetry": "chosen"}, "chosen")])
def test_each_ability_can_have_its_model(workspace, models, poet):
    with ScriptedServer(script(plan=POEM)) as server:
        branchwork.run(
            "A poem",
            agents=[agent(model="own")],
            base_url=server.url,
            model="usual",
            models={"plan_generation": "large", **models},
            workspace=workspace,
        )
    used = {stage(seen): seen.body["model"] for seen in server.requests}
    assert used == {"plan": "large", "execute": poet, "judge": "usual", "answer": "usual"}


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"abilities": ()}, "has no abilities"),
        ({"functions": 3}, "functions is a list"),
        ({"abilities": 3}, "abilities is a list of names"),
        ({"abilities": ("two words",)}, "cannot name an ability"),
        ({"tools": "read_file"}, "tools is a list of names"),
        ({"tools": [print]}, "tools is a list of names"),
        ({"tools": ["wikipedia"]}, "tool 'wikipedia', which is not loaded"),
        ({"model": ScriptedModel([])}, "model must be a string"),
        ({"model": "remote"}, "needs an endpoint"),
        ({"prompt": "{{ tsak }}"}, "no placeholder 'tsak'; there are: .*task"),
        ({"prompt": "a\n{{ }"}, "prompt:2: "),
    ],
)
def test_a_faulty_agent_is_named(workspace, attributes, message):
    with pytest.raises(UsageError, match=f"Custom.*{message}"):
        run(workspace, [agent(**attributes)])


def test_a_model_for_an_ability_that_nobody_has_is_refused(workspace):
    with pytest.raises(UsageError, match=r"no agent has the ability 'planning'; there are: .*plan_generation"):
        branchwork.run("A poem", model=ScriptedModel([]), models={"planning": "large"}, workspace=workspace)


@pytest.mark.parametrize(
    ("ability", "name", "last"),
    [
        (Ability.PLAN_GENERATION, "plan", split(subtask("Poem"))),
        (Ability.TASK_EVALUATION, "judge", call("MILESTONE_VERDICT", verdicts=[{"met": True, "evidence": "seen"}])),
        (Ability.SUMMARIZATION, "answer", "The answer."),
    ],
)
def test_any_agent_can_use_tools_without_using_up_its_tries(workspace, ability, name, last):
    (workspace / "style.txt").write_text("in couplets")
    looks = [call("read_file", path="style.txt", limit=limit) for limit in range(1, 5)]
    reader = agent(abilities=(ability,), prompt="", tools=("read_file",))

    result, seen = run(workspace, [reader], **{"plan": split(subtask("Poem")), name: steps(*looks, last)})

    assert (result.status, result.warnings) == ("done", ())
    assert "read_file" in seen(name)[0].functions and "write_file" not in seen(name)[0].functions
    assert "in couplets" in seen(name)[4].last


def test_an_agent_that_only_looks_loses_its_tools_after_max_steps(workspace):
    model = ScriptedModel(script(plan=call("list_files")))
    planner = agent(abilities=(Ability.PLAN_GENERATION,), prompt="", tools=("list_files",))

    result = branchwork.run("A poem", model=model, agents=[planner], workspace=workspace, max_steps=2)

    assert ["list_files" in seen.functions for seen in model.requests[:5]] == [True, True, False, False, False]
    assert result.warnings[0].startswith("no valid plan came")


def test_a_field_that_a_model_makes_up_is_warned_of(workspace):
    result, _ = run(workspace, [], plan=split(subtask("Poem", {"description": "it scans", "command": "scan"})))
    assert result.warnings == ("the model gave SUBTASK_SPLIT a field that has no effect: command",)


def test_an_unknown_field_in_a_persons_edit_is_warned_of():
    with pytest.warns(UserWarning, match="no effect: gaol"):
        response = branchwork.Response(action="edit", edits=[{"op": "modify", "target": "1", "gaol": "a", "name": "b"}])
    assert response.edits[0].name == "b"


@pytest.mark.parametrize("goal", [{"goal": ""}, {"goal": None}, {}])
def test_a_lone_subtask_with_no_goal_gets_the_tasks_own_words(workspace, goal):
    model = ScriptedModel(script(plan=split({"name": "All", "milestones": [], **goal})))

    result = branchwork.run("Write a poem about rain", model=model, workspace=workspace)

    assert [(task.name, task.goal) for task in result.tasks] == [("All", "Write a poem about rain")]
    assert not result.warnings
