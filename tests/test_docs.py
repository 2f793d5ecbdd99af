"""The README and the docs: their Python and the guides run, their commands exist, and their links lead somewhere."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from functools import cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pytest

import branchwork
from branchwork.cli.app import _app
from branchwork.data_structure.run.events import EVENT_TYPES
from branchwork.testing import ScriptedServer, call
from tests.scripts import script, split, steps, submit, subtask, write

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("examples/**/README.md"))]
BLOCK = re.compile(r"^ *(`{3,})(\w*)[^\n]*\n(.*?)^ *\1$", re.MULTILINE | re.DOTALL)
# A block whose first line is a comment with a path is a file that the page's Python may use.
FILE_NAME = re.compile(r"\{?# (\w[\w/.]*\.(?:yaml|j2|py))\b")


def blocks(page, *languages):
    """Each block's text, and the number of lines before it."""
    text = page.read_text(encoding="utf-8")
    found = (match for match in BLOCK.finditer(text) if match[2] in languages)
    return [(textwrap.dedent(match[3]), text.count("\n", 0, match.start(3))) for match in found]


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def name_of(page):
    return str(page.relative_to(ROOT))


def instance_of(schema, definitions):
    if "$ref" in schema or "anyOf" in schema:
        inner = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema["anyOf"][0]
        return instance_of(inner, definitions)
    if schema["type"] == "object":
        return {name: instance_of(part, definitions) for name, part in schema.get("properties", {}).items()}
    plain = {"string": "text", "integer": 1, "number": 1.5, "boolean": True, "array": []}
    return schema.get("enum", [plain[schema["type"]]])[0]


def answer(seen):
    system = seen.messages[0]["content"]
    if '{"' not in system:
        return "The answer."
    schema, _ = json.JSONDecoder().raw_decode(system, system.index('{"'))
    return json.dumps(instance_of(schema, schema.get("$defs")))


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(page, "python")], ids=name_of)
def test_the_python_runs(page, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    monkeypatch.syspath_prepend(workspace)
    for text, _ in blocks(page, "yaml", "jinja", "python"):
        if (named := FILE_NAME.match(text)) and named[1] != "branchwork.yaml":
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(text, encoding="utf-8")
    namespace = {"__name__": "__main__"}
    with ScriptedServer(script(plan=split(subtask("Work")), answer=answer)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for text, before in blocks(page, "python"):
            if FILE_NAME.match(text):
                continue
            exec(compile("\n" * before + text, str(page), "exec"), namespace)
            if isinstance(result := namespace.get("result"), branchwork.Result):
                # The scripted model does no work, so a check may fail; but nothing may keep the run from ending.
                assert result.status != "paused" or result.questions, result.message


def follow(guide, model, workspace):
    """Runs a guide's `sh` blocks, starting in a clone. Its `bash` blocks are alternatives, or need a hosted service."""
    shutil.copytree(ROOT / "examples", workspace / "clone/examples")
    commands = "".join(text for text, _ in blocks(ROOT / "docs" / guide, "sh"))
    commands = re.sub(r"(?m) +# exits (\d)$", r" && exit 99 || test $? = \1", commands)
    person = {f"GIT_{role}_{part}": "reader" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with ScriptedServer(model) as server:
        env = os.environ | person | {"PATH": path, "OPENAI_BASE_URL": server.url, "GIT_CONFIG_GLOBAL": os.devnull}
        shell = ["bash", "-exc", commands]
        ran = subprocess.run(shell, cwd=workspace / "clone", env=env, input="", capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_the_backlog_guide_ends_with_every_item_merged(workspace):
    def work(seen):
        return steps(write(f"item{seen.task}.txt"), submit())(seen)

    follow("guide-backlog.md", script(execute=work), workspace)

    [(listed, _)] = blocks(ROOT / "docs/guide-backlog.md", "markdown")
    assert (workspace / "practice/tasks.md").read_text() == listed.replace("[ ]", "[x]")
    assert (workspace / "practice/item2.txt").exists()


def test_the_review_guide_shows_a_fault_and_then_its_fix(workspace):
    shown = """python3 -c 'from slug import slug; assert slug("a  b") == "a-b"'"""
    fault = {"met": False, "description": "Two spaces give two hyphens", "evidence": "It gives a--b.", "run": shown}

    printed = follow("guide-review.md", script(judge=call("MILESTONE_VERDICT", verdicts=[fault])), workspace)

    assert shown in printed
    assert (workspace / "proof/run.sh").exists()


def test_the_data_guide_ends_with_a_report(workspace):
    work = steps(write("report.md", "The total is 335."), submit())

    follow("guide-data.md", script(plan=split(subtask("Report")), execute=work), workspace)

    assert "335" in (workspace / "sales/run.html").read_text()


@cache
def flags_of(name):
    command = _app([name]).commands.get(name)
    return command and {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}


def commands_in(page):
    """The words after `branchwork`, for each command in a shell block or in a code span."""
    scripts = [text.replace("\\\n", " ") for text, _ in blocks(page, "sh", "bash", "console")]
    spans = re.findall(r"`(branchwork [^`]*)`", prose(page))
    for line in [*"\n".join(scripts).splitlines(), *spans]:
        if found := re.search(r"(?:^|[|&;$] *|bin/|uv run )(?:\w+=\S+ +)*branchwork (.*)", line.strip()):
            words = shlex.shlex(found[1], posix=True, punctuation_chars=True)
            words.whitespace_split = True
            yield list(takewhile(lambda word: word not in ("|", "||", "&&", ";"), words))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_commands_and_flags_exist(page):
    for name, *words in commands_in(page):
        if name not in ("--help", "--version", "COMMAND"):
            assert flags_of(name), f"there is no command {name}"
            used = {word.partition("=")[0] for word in words if re.match(r"--?[A-Za-z]", word)}
            assert not used - flags_of(name), f"branchwork {name} lacks these"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).strip().lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or target.suffix != ".md" or anchor in anchors(target), link


def test_the_library_page_has_every_public_name():
    named = set(re.findall(r"`(\w+)`", prose(ROOT / "docs/library.md")))
    assert not set(branchwork.__all__) - named


# What the docs have shown is a promise, so a new event is listed only where users need it.
RELEASED_EVENTS = """
    run_started run_resumed run_paused run_ended interrupted began replied call_started call_finished work_started
    progressed work_paused background_changed plan_edited mapped submitted checked rechecked baseline_taken audited
    verified held_out_checked attempt_failed task_failed copied merged merge_refused forked chosen task_done
    task_skipped reflected refinement_ended refinement_refused asked responded reviewed steered retried unblocked
    warned undo_started undo_ended workspace_moved feedback_given planning_failed prompt_tuned spent snapshot_taken
    checkpoint
"""


def test_the_library_page_lists_the_released_events_and_only_events_that_exist():
    table = prose(ROOT / "docs/library.md").split("| `type` |")[1].split("\n\n")[0]
    listed = {name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert set(RELEASED_EVENTS.split()) <= listed <= set(EVENT_TYPES)
