import json
import os
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from branchwork.config.plan_file import dump_plan, parse_plan, read_plan, write_plan
from branchwork.data_structure.plan import MAX_MILESTONES, Milestone, Plan, SubtaskSpec
from branchwork.errors import UsageError

ROOT = Path(__file__).parents[2]
FIXTURE = ROOT / "tests/fixtures/plan-v1.yaml"


def plan_text(*tasks):
    return "goal: g\nsubtasks:\n" + "".join(f"- {{goal: g, name: {task}}}\n" for task in tasks)


def test_a_version_1_plan_reads_and_is_written_back_as_it_was():
    plan = read_plan(FIXTURE)
    assert [task.needs for task in plan.subtasks] == [None, (), ("Totals", "汇率")]
    assert plan.milestones == (Milestone(description="test -s summary.md", run="test -s summary.md"),)
    assert [milestone.contains for milestone in plan.subtasks[2].milestones] == ["North", None]
    assert dump_plan(plan) == FIXTURE.read_text(encoding="utf-8")


def test_needs_match_in_any_case_and_one_name_stands_for_a_list():
    assert parse_plan(plan_text("Totals", "B, needs: TOTALS"), "p").subtasks[1].needs == ("Totals",)


@pytest.mark.parametrize(
    ("tasks", "line", "words"),
    [
        (["Totals", "B, needs: [Totls]"], 4, "did you mean 'Totals'?"),
        (["A", "B, needs: [b]"], 4, "itself"),
        (["A, needs: B", "B"], 3, "comes later; move"),
        (["A, needs: C", "B, needs: A", "C, needs: B"], 3, "a cycle"),
        (["A", "a", "B, needs: A"], 5, "more than one earlier subtask; rename"),
        (["A", "B, needs: none"], 4, "needs: []"),
        (["A", "B", "C, needs: 'A, B'"], 5, "as a list"),
        (["A", "B, subtasks: [{name: C, goal: g, needs: A}]"], 4, "of the same parent"),
    ],
)
def test_a_bad_need_gets_its_line_and_a_fix(tasks, line, words):
    with pytest.raises(UsageError, match=f"^p:{line}: ") as caught:
        parse_plan(plan_text(*tasks), "p")
    assert words in str(caught.value)


def test_a_heading_in_contains_is_not_lost_as_a_comment():
    with pytest.raises(UsageError, match=r"p:4: .*single quotes"):
        parse_plan("goal: g\nmilestones:\n- file: a.md\n  contains: # Title\n", "p")


def test_depth_and_size_have_limits():
    def nested(depth):
        return "{goal: g" + ", subtasks: {name: n, goal: g" * depth + "}" * (depth + 1)

    assert parse_plan(nested(12), "p").subtasks[0].name == "n"
    with pytest.raises(UsageError, match="limit of 12 levels"):
        parse_plan(nested(13), "p")
    with pytest.raises(UsageError, match="limit of 5,000 subtasks"):
        parse_plan("goal: g\nsubtasks: [" + "{}," * 5001 + "]", "p")


PIECES = [
    "no",
    "null",
    "1.10",
    " #1",
    ": ",
    "- ",
    "\n",
    "\r",
    "\t",
    " ",
    "'",
    '"',
    "\\",
    "!",
    "\x85",
    "\u2028",
    "汇",
    "😀",
]
TEXT = (st.text(max_size=8) | st.lists(st.sampled_from(PIECES), max_size=5).map("".join)).filter(str.strip)


@settings(max_examples=60)
@given(TEXT, TEXT, st.booleans())
def test_any_text_survives_a_round_trip(one, other, expand):
    milestones = [other, {"file": one, "contains": other}, {"description": one, "run": other}]
    first = SubtaskSpec(name=one, goal=other, criticism=one, ability=other, expand=expand, needs=())
    second = SubtaskSpec(name="B", goal=one, needs=(first.name,), milestones=milestones, subtasks=(first,))
    plan = Plan(goal=one, milestones=milestones, subtasks=(first, second))
    assert parse_plan(dump_plan(plan), "p.yaml") == plan


def test_the_name_decides_between_json_and_yaml(tmp_path):
    plan = read_plan(FIXTURE)
    for name in ("p.JSON", "p.yaml"):
        write_plan(plan, tmp_path / name)
        assert read_plan(tmp_path / name) == plan
    assert json.loads((tmp_path / "p.JSON").read_bytes())["goal"] == plan.goal


def test_writing_keeps_a_link_and_the_mode(tmp_path):
    target = tmp_path / "real.yaml"
    target.touch(mode=0o600)
    (tmp_path / "link.yaml").symlink_to(target)
    write_plan(Plan(goal="new"), tmp_path / "link.yaml")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("goal: new\n", 0o600)


def test_a_failed_write_leaves_the_old_file(workspace, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (workspace / "p.yaml").write_text("goal: old\n")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="No space left"):
        write_plan(Plan(goal="new"), workspace / "p.yaml")
    assert [path.read_text() for path in workspace.iterdir()] == ["goal: old\n"]


@pytest.mark.parametrize(("model", "name"), [(Plan, None), (SubtaskSpec, "subtask"), (Milestone, "check")])
def test_the_schema_agrees_with_the_models(model, name):
    whole = json.loads(files("branchwork.config").joinpath("plan.schema.json").read_bytes())
    shipped = whole["definitions"][name] if name else whole
    generated = model.model_json_schema()
    generated = generated.get("$defs", {}).get(model.__name__, generated)
    assert shipped["properties"].keys() - {"$schema"} == generated["properties"].keys()
    # A milestone's description may be left out when it has a check.
    assert shipped.get("required", ["description"]) == generated["required"]
    for key, field in generated["properties"].items():
        ours = shipped["properties"][key]
        assert ours["description"]
        ours, field = ours.get("anyOf", [ours])[0], field.get("anyOf", [field])[0]
        assert field["type"] in ours["type"]
        assert (ours.get("minLength"), ours.get("maxLength")) == (field.get("minLength"), field.get("maxLength"))
        assert key != "milestones" or ours["maxItems"] == MAX_MILESTONES


def test_the_example_in_the_docs_is_a_valid_plan():
    example = (ROOT / "docs/plan-files.md").read_text(encoding="utf-8").split("```yaml\n")[1].split("```")[0]
    assert [task.name for task in parse_plan(example, "docs").subtasks] == ["Totals", "Summary"]


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"goal: g\nmilestones:\n- file: a\n  contains: {words}"
            for words in ("Posted in #sales", "Total #a", "12 #a")
        ),
        *(
            f"goal: g\nmilestones:\n- file: a\n  contains: {words}"
            for words in ("Order # A", "a\t#b", "a ## b", "&amp")
        ),
        *(f"goal: {words}" for words in ("Post in #sales", "Post  #sales", "Count the # of rows", "Fix # 12")),
        "goal: Post the summary in\n  #sales today",
        "goal: g\nmilestones:\n- it is posted in #sales",
        "goal: g\nmilestones: #sales has the post",
        'goal: g\nmilestones:\n- run: grep -q "a # b" notes.md',
        "goal: g\nsubtasks:\n- name: a\n  goal: b\n  for_each:\n  - post #sales",
    ],
)
def test_text_that_a_comment_may_have_cut_is_refused(text):
    with pytest.raises(UsageError, match=r"p:\d: .*single quotes"):
        parse_plan(text, "p")


def test_comments_that_cannot_be_mistaken_are_comments():
    plan = parse_plan(
        """#a plan
goal: Post it in C# today # soon
milestones:  # the goal's
  #- an old one
  - file: a.md #here
    contains: Posted  # as the bot says
    keep: true #always
  - {file: b.md, contains: 'in #sales'} #quoted
subtasks:
  - name: A
    #goal: old
    goal: |  #a block
      Post in #sales
""",
        "p",
    )
    assert [plan.goal, plan.subtasks[0].goal] == ["Post it in C# today", "Post in #sales"]
    assert [(each.file, each.contains) for each in plan.milestones] == [("a.md", "Posted"), ("b.md", "in #sales")]
