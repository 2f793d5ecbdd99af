import pytest

import branchwork
from branchwork import UsageError
from branchwork.functions.arguments import ARGUMENTS
from branchwork.functions.loader import load_functions
from branchwork.functions.schema import compact_schema
from branchwork.testing import ScriptedServer
from tests.scripts import script, split, subtask

SPLIT = """\
name: SUBTASK_SPLIT
description: Plan it.
parameters:
  properties:
    subtasks: {$include: _subtasks, description: Two at most.}
"""


def assert_agree(offered, accepted, definitions, place):
    """A reply that fits `offered` is accepted, and nothing that is accepted goes unoffered."""
    if "$ref" in accepted:
        accepted = definitions[accepted["$ref"].rpartition("/")[2]]
    if "anyOf" in offered:
        kinds = {each.get("type") for each in accepted["anyOf"]}
        assert {each["type"] for each in offered["anyOf"]} <= kinds, place
        return
    assert offered["type"] == accepted["type"], place
    if offered["type"] == "array":
        assert_agree(offered["items"], accepted["items"], definitions, place)
    elif offered["type"] == "object" and "properties" in accepted:
        # Only people nest subtasks and declare types. A model is asked for milestones, though it may forget them.
        nested = {"subtasks", "returns"} if place.endswith(".subtasks") else set()
        assert offered["properties"].keys() == accepted["properties"].keys() - nested, place
        assert set(offered.get("required", ())) - {"milestones"} == set(accepted.get("required", ())), place
        for name, part in offered["properties"].items():
            assert_agree(part, accepted["properties"][name], definitions, f"{place}.{name}")


@pytest.mark.parametrize("name", ARGUMENTS)
def test_the_yaml_schema_agrees_with_its_model(name):
    function, accepted = load_functions()[name], compact_schema(ARGUMENTS[name].model_json_schema())
    assert function.name == name
    assert_agree(function.parameters, accepted, accepted.get("$defs"), name)


def test_an_override_reaches_the_model_and_leaves_the_rest(workspace, tmp_path):
    (tmp_path / "SUBTASK_SPLIT.yaml").write_text(SPLIT)
    with ScriptedServer(script(plan=split(subtask("One")))) as server:
        result = branchwork.run("A goal", base_url=server.url, workspace=workspace, functions=tmp_path)
    sent = server.requests[0].body["tools"][0]["function"]
    assert (result.status, sent["description"]) == ("done", "Plan it.")
    assert (sent["parameters"]["type"], sent["parameters"]["required"]) == ("object", ["subtasks"])
    assert sent["parameters"]["properties"]["subtasks"]["description"] == "Two at most."
    assert load_functions(tmp_path)["SUBTASK_ADD"] == load_functions()["SUBTASK_ADD"]
    assert "Two at most" not in repr(load_functions())


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("subtask_split.yml", SPLIT, "did you mean SUBTASK_SPLIT.yaml"),
        ("SUBTASK_ADD.yaml", SPLIT, "its name must stay SUBTASK_ADD"),
        ("SUBTASK_SPLIT.yaml", SPLIT.replace("subtasks:", "steps:"), "must keep subtasks"),
        ("SUBTASK_SPLIT.yaml", SPLIT.replace("_subtasks", "steps"), "include takes _milestones or _subtasks"),
        ("SUBTASK_SPLIT.yaml", SPLIT + "    thought: string\n", "a schema for each name"),
        ("SUBTASK_SPLIT.yaml", SPLIT + "  required: [why]\n", "required must be a list of names"),
        ("SUBTASK_SPLIT.yaml", SPLIT.replace("description: Plan", "descripton: Plan"), ":2: unknown key"),
    ],
)
def test_a_faulty_override_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=f"{name}.*{message}"):
        load_functions(tmp_path)
