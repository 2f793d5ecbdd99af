"""Kinds of milestone that `@branchwork.check` adds."""

import json
import subprocess
import sys
from functools import partial

import pytest

import branchwork
from branchwork import Milestone, Plan, Subtask, UsageError
from branchwork.cli.person.editable_plan import editable_text, read_edits
from branchwork.config.plan_file import dump_plan, parse_plan
from branchwork.testing import ScriptedModel, ScriptedServer
from tests.scripts import script, split, stage, steps, submit, subtask, write

PLUGIN = '''
from __future__ import annotations
from pathlib import Path
import branchwork

@branchwork.check
def max_words(context, path: Path, limit: int = 2):
    """A file has at most this many words."""
    print("counting")
    words = len((context.workspace / path).read_text().split())
    return words <= limit, f"{path} has {words} words"
'''
PLAN = """\
goal: Write
subtasks:
  - name: A
    goal: Write a.txt
    milestones:
      - check: max_words
        with:
          path: a.txt
          limit: 3
"""
SHORT = {"check": "max_words", "with": {"path": "a.txt"}}


def wordy_at_first(seen):
    return steps(write("a.txt", "one" if "a.txt has 4 words" in seen.text else "1 2 3 4"), submit())(seen)


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "words.py").write_text(PLUGIN)
    return str(tmp_path / "words.py")


@pytest.fixture
def run(workspace, plugin):
    def run(plan, **more):
        model = more.pop("model", ScriptedModel(script(execute=wordy_at_first)))
        return branchwork.run(plan=plan, model=model, workspace=workspace, **{"plugins": [plugin]} | more)

    return run


def verify(workspace, *more):
    command = [sys.executable, "-m", "branchwork", "verify", "--json", "-C", workspace, *more]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, [each["output"] for each in json.loads(done.stdout)]


def test_a_plan_file_names_it_and_verify_runs_it_again(run, workspace, tmp_path, plugin):
    result = run(parse_plan(PLAN, "plan.yaml"))
    assert (result.status, result.tasks[0].attempts) == ("done", 2)
    (saved := tmp_path / "run.json").write_text(result.model_dump_json())
    assert json.loads(saved.read_text())["tasks"][0]["milestones"][0]["with"] == {"path": "a.txt", "limit": 3}

    shown = subprocess.check_output([sys.executable, "-m", "branchwork", "show", "-C", workspace], text=True)
    assert 'check: max_words {"path": "a.txt", "limit": 3}' in shown
    assert verify(workspace) == (0, ["a.txt has 1 words"])
    assert verify(workspace, "--from", saved) == (4, [])
    (workspace / "a.txt").write_text("now it is too long")
    assert verify(workspace, "--from", saved, "--plugin", plugin) == (1, ["a.txt has 5 words"])


def test_the_planner_is_told_of_it_and_of_its_own_wrong_arguments(run):
    plans = steps(split(subtask("A", SHORT | {"with": {"file": "a.txt"}})), split(subtask("A", SHORT)))
    result = run(Plan(goal="Write"), model=(model := ScriptedModel(script(plan=plans, execute=wordy_at_first))))

    first, second = (seen for seen in model.requests if stage(seen) == "plan")
    assert "max_words: A file has at most this many words." in first.text and '"limit"' in first.text
    assert "'path' is required; 'file' is unknown; it takes path, limit" in second.last
    assert (result.status, result.tasks[0].milestones[0].outcome, result.warnings) == ("done", "checked", ())


@pytest.mark.parametrize("loaded", [True, False])
def test_the_planner_is_offered_the_fields_only_if_there_is_a_kind(run, plugin, loaded):
    with ScriptedServer(script(plan=split(subtask("A")))) as server:
        run(Plan(goal="Write"), model="scripted", base_url=server.url, plugins=[plugin] * loaded)
    [asked] = (seen for seen in server.requests if "SUBTASK_SPLIT" in seen.functions)
    assert ('"check"' in json.dumps(asked.body["tools"]), '"check"' in asked.text) == (loaded, loaded)


@pytest.mark.parametrize("where", ["milestones", "each_subtask", "subtasks"])
@pytest.mark.parametrize(
    ("milestone", "error"),
    [
        ({"check": "max_word"}, "no kind of check 'max_word'.*the kinds are: max_words"),
        (SHORT | {"with": {"path": "a", "limit": "few"}}, "'limit' is not valid .*integer"),
    ],
)
def test_a_wrong_name_or_argument_is_refused_before_the_run(run, where, milestone, error):
    with pytest.raises(UsageError, match=error):
        run(Plan(goal="Write", **{where: [subtask("A", milestone) if where == "subtasks" else milestone]}))


def test_arguments_with_no_kind_are_a_mistake_with_a_line():
    with pytest.raises(UsageError, match=r"plan.yaml:3: .*'with' needs 'check'"):
        parse_plan("goal: g\nmilestones:\n  - {run: x, with: {a: 1}}\n", "plan.yaml")


def test_it_comes_back_whole_from_a_plan_file_and_from_the_editor(run):
    plan = parse_plan(PLAN, "plan.yaml")
    assert dump_plan(plan) == PLAN
    paused = run(plan, review=True)
    assert read_edits(editable_text(paused), "plan.yaml", paused) == ()


def test_a_program_passes_its_own_and_each_item_fills_in_the_arguments(run):
    async def is_multiple(context, of: int, times: int):
        assert context.value == of * times

    milestone = Milestone(check="doubled", with_={"of": "{item}"})
    plan = Plan(
        goal="Double", subtasks=[Subtask(name="{item}", goal="g", for_each=[1, 2], returns=int, milestones=milestone)]
    )
    model = ScriptedModel(script(execute=lambda seen: submit(str(2 * int(seen.task_name)))))
    result = run(plan, model=model, check_kinds=[branchwork.check(partial(is_multiple, times=2), name="doubled")])
    assert [(each.status, each.milestones[0].with_) for each in result.tasks[0].subtasks] == [
        ("done", {"of": "1"}),
        ("done", {"of": "2"}),
    ]


def test_without_its_plugin_a_resumed_run_pauses_and_a_follow_up_is_refused(run, workspace, plugin):
    def crash(event):
        if event.type == "submitted":
            raise KeyError

    with pytest.raises(KeyError):
        run(parse_plan(PLAN, "plan.yaml"), on_event=crash)
    given = {"model": ScriptedModel(script(plan=split(subtask("B")), execute=wordy_at_first)), "workspace": workspace}
    (other := workspace.parent / "other.py").write_text(PLUGIN.replace("max_words", "other"))
    assert "max_words is not loaded" in branchwork.resume(plugins=[other], **given).message
    assert branchwork.resume(plugins=[plugin], **given).status == "done"

    with pytest.raises(UsageError, match="kind max_words, which a follow-up runs again"):
        branchwork.run("More", after="last", **given)
    later = branchwork.run("More", after="last", plugins=[plugin], **given)
    assert [(each.check, each.outcome) for each in later.inherited] == [("max_words", "failed")]


def test_with_approve_a_models_arguments_are_shown_before_the_function_gets_them(run):
    model = ScriptedModel(script(plan=split(subtask("A", SHORT))))
    [question] = run(Plan(goal="Write"), model=model, approve=True).questions
    assert 'max_words passes with {"path": "a.txt"}' in question.text


def prints(context):
    print(context)


def takes_a_connection(context, connection: subprocess.Popen):
    return True


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda: True, "must take a context"),
        (lambda context, *paths: True, "given by name"),
        (prints, "may never fail"),
        (takes_a_connection, "cannot be written as JSON Schema"),
    ],
)
def test_a_function_that_cannot_be_one_is_refused(function, error):
    with pytest.raises(UsageError, match=error):
        branchwork.check(function, name="own")
