"""An agent brings function schemas of its own, with their handlers."""

import pytest

import branchwork
from branchwork import BaseAgent, Function, ToolError, UsageError
from branchwork.testing import ScriptedModel, call
from tests.scripts import script, split, steps, submit, subtask

RHYME = """
name: RHYME
description: Find a rhyme.
parameters:
  type: object
  properties:
    word: {type: string}
    syllables: {type: integer}
  required: [word]
"""
PLUGIN = '''
import branchwork

class Poet(branchwork.BaseAgent):
    """Writes verse."""

    abilities = ("poetry",)
    functions = ("RHYME.yaml",)

    def on_rhyme(self, context, word, syllables=1):
        if word == "orange":
            raise branchwork.ToolError("Nothing rhymes with that.")
        return {"rhyme": "b" + word[1:], "for": context.task.name}
'''
PLAN = split(subtask("Poem", ability="poetry"), subtask("Title"))


def function(name="NOTE"):
    return Function(name=name, description="d", parameters={"type": "object", "properties": {"text": {}}})


@pytest.fixture
def poet(tmp_path, workspace):
    (tmp_path / "RHYME.yaml").write_text(RHYME)
    (tmp_path / "poet.py").write_text(PLUGIN)

    def run(*replies):
        model = ScriptedModel(
            script(plan=PLAN, execute=lambda seen: steps(*replies * (seen.task == "1"), submit())(seen))
        )
        result = branchwork.run("A poem", model=model, plugins=[str(tmp_path / "poet.py")], workspace=workspace)
        assert result.status == "done"
        return model.requests

    return run


def test_a_schema_beside_the_plugin_is_offered_to_that_agent_alone_and_its_handler_answers(poet):
    requests = poet(call("RHYME", word="cat", made_up=1))
    assert {seen.ability for seen in requests if "RHYME" in seen.functions} == {"poetry"}
    assert requests[2].last == '{"rhyme": "bat", "for": "Poem"}'


@pytest.mark.parametrize(
    ("arguments", "told"),
    [({}, "'word' is a required"), ({"word": "a", "syllables": "x"}, "syllables"), ({"word": "orange"}, "Nothing")],
)
def test_wrong_arguments_and_a_handlers_refusal_go_back_to_the_model(poet, arguments, told):
    assert told in poet(call("RHYME", **arguments))[2].last


def test_a_planner_keeps_its_split_beside_its_own_function_and_spends_no_tries_on_that(workspace):
    class Planner(branchwork.PlanGenerateAgent):
        functions = (function(),)

        async def on_note(self, context, text):
            notes.append(text)

    notes, replies = [], [call("NOTE", text=str(number)) for number in range(4)]
    model = ScriptedModel(script(plan=steps(*replies, split(subtask("A")))))
    result = branchwork.run("A goal", model=model, agents=[Planner], workspace=workspace)
    assert (result.tasks[0].name, notes, result.warnings) == ("A", ["0", "1", "2", "3"], ())


def test_a_class_from_a_notebook_finds_its_schema_and_its_handler_the_files(workspace, put, monkeypatch):
    put("RHYME.yaml", RHYME)
    put("cat.txt", "hat")
    monkeypatch.chdir(workspace)
    fields = {"__module__": "a_notebook", "abilities": ("poetry",), "functions": ("RHYME.yaml",)}
    fields["on_rhyme"] = lambda self, context, word: (context.folder / f"{word}.txt").read_text()
    plan = split(subtask("Poem", ability="poetry"))
    model = ScriptedModel(script(plan=plan, execute=steps(call("RHYME", word="cat"), submit())))
    branchwork.run("A poem", model=model, agents=[type("Poet", (BaseAgent,), fields)], workspace=workspace)
    assert model.requests[2].last == "hat"


def test_a_handler_can_end_the_conversation_as_a_built_in_one_does(workspace):
    class Signer(BaseAgent):
        abilities = ("poetry",)
        functions = (function("SIGN"),)

        async def on_sign(self, context, text):
            if not text:
                raise ToolError("Say who signs.")
            return await self.on_subtask_submit(context, success=True, result=f"signed by {text}")

    model = ScriptedModel(script(plan=split(subtask("Poem", ability="poetry")), execute=call("SIGN", text="Ada")))
    result = branchwork.run("A poem", model=model, agents=[Signer], workspace=workspace)
    assert (result.status, result.tasks[0].result) == ("done", "signed by Ada")


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ((function(),), "needs a method on_note"),
        (("missing.yaml",), "missing.yaml"),
        ((function("SUBTASK_ADD"),), "SUBTASK_ADD is taken"),
        ((function("turn"),), "turn is taken"),
        ((function("two words"),), "cannot name a function"),
        ((function("shell"),), "shell is taken"),
    ],
)
def test_a_function_that_cannot_work_is_refused_before_the_run(workspace, functions, message):
    agent = type("Own", (BaseAgent,), {"abilities": ("own",), "functions": functions, "on_shell": print})
    with pytest.raises(UsageError, match=f"Own.*{message}"):
        branchwork.run("A goal", model=ScriptedModel([]), agents=[agent], workspace=workspace)
