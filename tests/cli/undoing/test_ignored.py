"""What git ignores is kept for undo, and is out of sight unless the goal or a milestone names it."""

import pytest

from branchwork.testing import ScriptedModel, call
from tests.cli.undoing.support import COMMIT
from tests.scripts import file, script, split, stage, steps, submit, subtask
from tests.workflow.scenarios import start

BUILD = "mkdir -p dist coverage; for f in app.ts dist/app.js dist/b.js coverage/lcov.info; do echo made-$f > $f; done"


def built(workspace, goal="Raise the coverage", *milestones, line=BUILD):
    work = steps(call("shell", command=line), submit())
    model = ScriptedModel(script(plan=split(subtask("a", *milestones)), execute=work))
    result = start(goal, workspace, model)
    return result.files, [seen.text for seen in model.requests if stage(seen) == "judge"][-1]


@pytest.mark.parametrize("where", [".gitignore", ".git/info/exclude", "../.gitignore"])
def test_it_is_one_line_in_diffs_and_prompts_and_is_undone(workspace, put, sh, command, files, where):
    sh("git init -q .." if where.startswith("..") else "git init -q" if "exclude" in where else "true")
    put(where, "dist/\ncoverage\n")
    put("dist/app.js", "mine\n")
    before = files()
    changed, judged = built(workspace)
    assert (changed.created, changed.changed) == (("app.ts",), ())
    for text in (judged, command("diff").out):
        assert "+made-app.ts" in text and "+made-dist" not in text and "+made-cov" not in text and "mine\n" not in text
        assert text.count("ignored by git: coverage/ (1 file), dist/ (2 files)]") == 1
    assert (command("undo").code, files()) == (0, before)


@pytest.mark.parametrize(
    ("goal", "milestones", "shown"),
    [
        ("Build it into dist/.", [], ["dist/app.js", "dist/b.js"]),
        ("Fill the `coverage` folder", [], ["coverage/lcov.info"]),
        ("Write lcov.info", [], ["coverage/lcov.info"]),
        ("Build it", [file("dist/b.js")], ["dist/b.js"]),
    ],
)
def test_what_is_named_is_shown(workspace, put, command, goal, milestones, shown):
    put(".gitignore", "dist/\ncoverage\n")
    changed, judged = built(workspace, goal, *milestones)
    assert changed.created == ("app.ts", *shown)
    assert all(f"+made-{path}" in judged and f"+made-{path}" in command("diff").out for path in shown)


def test_a_tracked_file_is_not_hidden_by_a_new_rule(workspace, put, sh):
    put("app.ts")
    sh(f"git init -q && {COMMIT} first")
    assert built(workspace, line="echo '*' > .gitignore; echo 1 > app.ts")[0].changed == ("app.ts",)


def test_the_end_of_a_run_names_what_is_out_of_sight(command, work, put):
    put(".gitignore", "*.db")
    put("app.db", "rows")
    work("rm app.db")
    said = command("run", "Do it", "--sandbox", "none").err
    assert "ignored by git: app.db" in said and "No file was changed" not in said
