import re
from pathlib import Path

import pytest

import branchwork
from branchwork import Ability, BaseAgent, UsageError
from branchwork.agents.dispatcher import Dispatcher, placeholders
from branchwork.prompts.templates import render
from branchwork.testing import ScriptedModel, call
from tests.scripts import script, split, stage, submit, subtask, turn

NAME = "summarization.system.j2"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_replaces_one_template_and_no_other(workspace, tmp_path, encoding):
    (tmp_path / NAME).write_text("回答\r\n{{ goal }}", encoding=encoding, newline="")
    for other in ("README.md", f"{NAME}.bak", f".{NAME}", "SUBTASK_SPLIT.yaml"):
        (tmp_path / other).write_text("no template")

    def messages(**prompts):
        model = ScriptedModel(script(plan=split(subtask("A"))))
        branchwork.run("Sing", model=model, workspace=workspace, **prompts)
        return [(seen.ability, each["content"]) for seen in model.requests for each in seen.messages]

    changed = [own for own, usual in zip(messages(prompts=tmp_path), messages(), strict=True) if own != usual]
    assert changed == [(Ability.SUMMARIZATION, "回答\nSing")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("summarisation.system.j2", "a", f"did you mean {NAME}"),
        (f"{NAME}.txt", "a", f"did you mean {NAME}"),
        ("summarization.system.md", "a", f"did you mean {NAME}"),
        ("x.jinja", "a", "the names are plan_generation"),
        (NAME, " \n", "is empty"),
        (NAME, "a\n{% if goal %}", f"{NAME}:2: "),
        (NAME, "{{ goal | shout }}", "No filter named 'shout'"),
        (NAME, "{{ gaol }}", "no placeholder 'gaol'; there are: .*goal"),
    ],
)
def test_a_faulty_override_is_refused_when_it_is_loaded(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=message):
        Dispatcher(tmp_path)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"--prompts .*gone cannot be read as a folder"):
        Dispatcher(tmp_path / "gone")


@pytest.mark.parametrize("source", ["{{ goal.__class__ }}", "{{ '%z' | format(goal) }}", "{% include 'other' %}"])
def test_a_template_that_cannot_be_filled_is_a_usage_error(source):
    with pytest.raises(UsageError, match="cannot be filled"):
        render(source, {"goal": "a"})


def test_an_override_takes_no_placeholder_away_from_an_agent(workspace, tmp_path):
    class Careful(BaseAgent):
        abilities = (Ability.SUMMARIZATION,)
        prompt = "Given {{ results }}"

    (tmp_path / "summarization.user.j2").write_text("Answer {{ goal }}")
    model = ScriptedModel(script(plan=split(subtask("Count")), execute=submit("three")))
    branchwork.run("How many?", model=model, workspace=workspace, prompts=tmp_path, agents=[Careful])
    seen = next(seen for seen in model.requests if stage(seen) == "answer")
    assert "three" in seen.messages[0]["content"] and seen.last == "Answer How many?"


def test_every_documented_placeholder_is_given_in_a_run(workspace, tmp_path):
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
    rows = {name: cells for name, cells in re.findall(r"^\| `(\w+)` \|(.*)\|$", page, re.M) if name in placeholders()}
    assert rows.keys() == placeholders().keys()
    for ability, cells in rows.items():
        names = ["goal", "mode", *re.findall(r"`(\w+)`", cells.rpartition("|")[2])]
        (tmp_path / f"{ability}.system.j2").write_text(f"<{ability}>" + "".join(f"{{{{ {n} }}}}" for n in names))

    def refine(seen):
        return call("REFINE_SUBMIT") if turn(seen) else call("SUBTASK_MODIFY", target_subtask_id="1", goal="Again")

    working = script(
        plan=split(subtask("Try")), execute=lambda seen: submit(success="Again" in seen.text), refine=refine
    )
    model = ScriptedModel(lambda seen: "" if seen.text.startswith("<prompt_tuning>") else working(seen))
    result = branchwork.run("Try", model=model, workspace=workspace, prompts=tmp_path, tune_prompts=True)
    assert result.status == "done"
    assert {re.match(r"<(\w+)>", seen.text)[1] for seen in model.requests} == rows.keys()
