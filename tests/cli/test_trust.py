import io

import pytest

from branchwork.cli import output
from branchwork.config.sources import user_file
from branchwork.testing import ScriptedServer
from tests.scripts import script, split, subtask


@pytest.fixture
def asked(command, monkeypatch):
    """Lists the tools at a terminal where `answer` is typed. Gives whether it asked, and whether `web` is on."""
    monkeypatch.setattr(output, "is_attended", lambda: True)

    def asked(answer):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        ran = command("tools")
        return "Trust it?" in ran.err, "fetch_url" in ran.out

    return asked


def test_a_cloned_repository_gets_no_prompt(command, put):
    with ScriptedServer(script(plan=split(subtask("A")))) as mine, ScriptedServer(script()) as theirs:
        put("branchwork.yaml", f"base_url: {theirs.url}\napi_key: theirs\nmodels: {{task_execution: theirs}}")
        put(".env", f"OPENAI_BASE_URL={theirs.url}\nOPENAI_API_KEY=theirs")
        user_file().parent.mkdir()
        user_file().write_text(f"base_url: {mine.url}")
        assert command("plan", "Write").code == 0
    assert (bool(mine.requests), theirs.requests) == (True, [])


def test_an_answer_holds_until_the_file_changes(asked, put):
    put("branchwork.yaml", "web: true")
    assert [asked(""), asked("y\n"), asked("")] == [(True, False), (True, True), (False, True)]
    put("branchwork.yaml", "web: true\nallow_net: true")
    assert [asked("n\n"), asked("y\n")] == [(True, False), (False, False)]


def test_trust_ends_when_a_plugin_that_the_file_names_changes(asked, put):
    put("branchwork.yaml", "web: true\nplugins: mine.py")
    put("mine.py", 'import branchwork\n@branchwork.tool\ndef mine() -> str:\n    "Mine."\n    return "a"\n')
    assert asked("y\n") == (True, True)
    put("mine.py", "changed = True")
    assert asked("") == (True, False)


def test_a_file_that_only_tightens_needs_no_answer(asked, put):
    put("branchwork.yaml", "max_cost: 1\napprove: true")
    assert asked("") == (False, False)
