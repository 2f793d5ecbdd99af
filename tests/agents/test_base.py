"""`fill_in_placeholders`, `parse` and `generate`, as a plugin's agent uses them."""

import pytest

import branchwork
from branchwork import Ability, BaseAgent, Function, Message, PlanRefineAgent, UsageError
from branchwork.testing import ScriptedModel, call
from tests.scripts import script, split, submit, subtask

VALUES = {"system": {"goal": "Ada"}, "user": {"task": "sums"}}
THOUGHT = {"type": "object", "properties": {"thought": {"type": "string"}}, "required": ["thought"]}


def function(name, *optional):
    properties = {key: {"type": "string"} for key in ("text", *optional)}
    return Function(
        name=name, description=name, parameters={"type": "object", "properties": properties, "required": ["text"]}
    )


@pytest.fixture
def parse(workspace, tmp_path):
    """Has an agent call `parse` once with these arguments. Gives the message, and the request that the model got."""

    def parse(reply, kind=BaseAgent, values=VALUES, **more):
        ability = Ability.PLAN_REFINEMENT if kind is PlanRefineAgent else Ability.REFLECTION
        (tmp_path / f"{ability}.system.j2").write_text("You are {{ goal }}.")
        (tmp_path / f"{ability}.user.j2").write_text("Do {{ task }}.")
        messages, requests = [], []

        class Probe(kind):
            abilities = (ability,)

            async def parse(self, *_, **__):
                message, usage = await super().parse(values, **more)
                messages.append(message)
                return message, usage

        class Recording(ScriptedModel):
            async def complete(self, request):
                requests.extend([request] if request.ability == ability else [])
                return await super().complete(request)

        usual = script(plan=split(subtask("A")), execute=submit(success=False))
        model = Recording(lambda seen: reply if seen.ability == ability else usual(seen))
        branchwork.run("A goal", model=model, agents=[Probe], prompts=tmp_path, workspace=workspace, max_refinements=1)
        return messages[0], requests[0]

    return parse


def test_placeholders_are_filled_by_role_and_never_rendered(parse):
    _, request = parse("Hm.", values={"system": {"goal": "{{ 7 * 7 }}"}, "user": {"task": "<b>{% if"}})
    assert [(each.role, each.content) for each in request.messages] == [
        ("system", "You are {{ 7 * 7 }}."),
        ("user", "Do <b>{% if."),
    ]


def test_a_value_given_to_the_other_role_is_missing(parse):
    with pytest.raises(UsageError, match="'task' is undefined"):
        parse("Hm.", values={"system": {"goal": "Ada", "task": "sums"}})


@pytest.mark.parametrize("stop", ["END", ["END"]])
def test_parse_fills_appends_and_generates(parse, stop):
    message, request = parse("Four.END Five.", stop=stop, additional_messages=[Message(role="user", content="2+2")])
    assert [each.content for each in request.messages] == ["You are Ada.", "Do sums.", "2+2"]
    assert message.content == "Four."


@pytest.mark.parametrize(
    ("names", "chosen", "forced"), [("a", None, "a"), ("ab", None, None), ("ab", "b", "b"), ("", None, None)]
)
def test_a_lone_or_named_function_is_forced(parse, names, chosen, forced):
    assert parse("Hm.", functions=[function(name) for name in names], function_call=chosen)[1].force == forced


def test_only_an_offered_function_can_be_forced(parse):
    with pytest.raises(UsageError, match="'b', which is not among"):
        parse("Hm.", functions=[function("a")], function_call="b")


def test_extra_arguments_are_asked_for_first_and_split_off(parse):
    say = function("say")
    message, request = parse(call("say", thought="be kind", text="hi"), functions=[say], arguments=THOUGHT)
    sent = request.functions[0].parameters
    assert list(sent["properties"]) == sent["required"] == ["thought", "text"]
    assert (message.arguments, message.calls[0].arguments) == ({"thought": "be kind"}, {"text": "hi"})
    assert say == function("say")


def test_a_function_keeps_its_own_argument_of_the_same_name(parse):
    message, _ = parse(call("say", thought="t", text="hi"), functions=[function("say", "thought")], arguments=THOUGHT)
    assert (message.arguments, message.calls[0].arguments) == ({"thought": "t"}, {"thought": "t", "text": "hi"})
    with pytest.raises(UsageError, match="'text' is one that say needs"):
        parse("Hm.", functions=[function("say")], arguments={"properties": {"text": {"type": "integer"}}})


@pytest.mark.parametrize(("index", "place"), [(None, 2), (0, 0), (1, 1), (-1, 1)])
def test_the_refiner_inserts_additional_messages_where_it_is_told(parse, index, place):
    extra = Message(role="user", content="extra")
    _, request = parse("Hm.", PlanRefineAgent, additional_messages=[extra], additional_insert_index=index)
    assert (len(request.messages), request.messages.index(extra)) == (3, place)


def test_an_agents_own_attributes_are_left_alone(workspace):
    names = ("context", "task", "state", "step", "ability", "templates", "_client", "limits")

    class Checkpoints(BaseAgent):
        abilities = (Ability.SUMMARIZATION,)

        def __init__(self):
            vars(self).update({name: name for name in names})

        async def parse(self, *args, **kwargs):
            message, usage = await super().parse(*args, **kwargs)
            return message.model_copy(update={"content": " ".join(getattr(self, name) for name in names)}), usage

    model = ScriptedModel(script(plan=split(subtask("A"))))
    assert branchwork.run("A goal", model=model, agents=[Checkpoints()], workspace=workspace).answer == " ".join(names)


def test_an_error_in_a_plugins_method_names_the_plugin(workspace):
    class Broken(branchwork.PlanGenerateAgent):
        async def parse(self, *args, **kwargs):
            return 1 / 0

    with pytest.raises(UsageError, match="argument: Broken raised ZeroDivisionError"):
        branchwork.run("A goal", model=ScriptedModel([]), agents=[Broken], workspace=workspace)
