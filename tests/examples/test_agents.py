import os
import subprocess
import sys
import zipfile
from pathlib import Path

import branchwork
from branchwork.testing import ScriptedModel, call
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, turn, verdicts, write

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_reviewer_package_checks_and_reviews_each_subtask_once_installed(workspace, tmp_path, monkeypatch):
    build = "import sys, hatchling.build; print(hatchling.build.build_wheel(sys.argv[1]))"
    folder = EXAMPLES / "reviewer_plugin"
    wheel = subprocess.check_output([sys.executable, "-c", build, tmp_path], cwd=folder, text=True).strip()
    with zipfile.ZipFile(tmp_path / wheel) as archive:
        archive.extractall(tmp_path / "site")
    monkeypatch.syspath_prepend(tmp_path / "site")

    def work(seen):
        failure = seen.messages[1]["content"]
        code = "title = 1\n" if "abbreviation" in failure else "t = 1\n" * (1 if "has 61 lines" in failure else 61)
        return steps(write("slug.py", code), submit())(seen)

    def judge(seen):
        if seen.ability != "review":
            return verdicts(seen)
        if not turn(seen):
            return call("HOUSE_RULE", topic="names")
        return call("MILESTONE_VERDICT", verdicts=[{"met": "+t = 1" not in seen.text, "evidence": seen.last}])

    plan = split(subtask("Code", file("slug.py")), subtask("Tests", file("test_slug.py")))
    execute = by_task(Code=work, Tests=steps(write("test_slug.py", "import slug\n"), submit()))
    model = ScriptedModel(script(plan=plan, execute=execute, judge=judge))
    result = branchwork.run(plan=folder / "plan.yaml", model=model, workspace=workspace, max_attempts=3)

    assert (result.status, (workspace / "slug.py").read_text()) == ("done", "title = 1\n")
    assert [(task.attempts, [each.outcome for each in task.milestones]) for task in result.tasks] == [
        (3, ["checked", "checked", "judged"]),
        (1, ["checked", "checked", "judged"]),
    ]
    assert "review: Reviews a change" in model.requests[0].text and "max_lines: No file" in model.requests[0].text
    assert {seen.ability for seen in model.requests if "HOUSE_RULE" in seen.functions} == {"review"}

    (workspace / "slug.py").write_text("\n" * 70)
    command, variables = [sys.executable, "-m", "branchwork", "verify"], {"PYTHONPATH": str(tmp_path / "site")}
    verified = subprocess.run(command, cwd=workspace, env=os.environ | variables, capture_output=True, text=True)
    assert (verified.returncode, verified.stdout.count("slug.py has 70 lines")) == (1, 1)


def test_the_yaml_agent_works_with_its_prompt_and_tools(workspace):
    (workspace / "en.txt").write_text("cat")

    def translate(seen):
        if seen.messages[-1]["role"] != "tool":
            return call("read_file", path="en.txt")
        return submit() if (workspace / "fr.txt").exists() else write("fr.txt", {"cat": "chat"}[seen.last.split()[-1]])

    plan = split(subtask("French", file("fr.txt"), ability="translate"))
    model = ScriptedModel(script(plan=plan, execute=translate))
    result = branchwork.run(
        "Translate en.txt", model=model, workspace=workspace, plugins=[EXAMPLES / "translator.yaml"]
    )

    assert (result.status, (workspace / "fr.txt").read_text()) == ("done", "chat")
    request = next(seen for seen in model.requests if stage(seen) == "execute")
    assert request.text.startswith("You are a translator.")
    assert set(request.functions) == {"read_file", "write_file", "recall", "SUBTASK_SUBMIT"}
