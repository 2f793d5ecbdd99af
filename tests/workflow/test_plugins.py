import asyncio
import sys

import pytest

import branchwork
from branchwork import BaseAgent, UsageError
from branchwork.config.sources import load_settings
from branchwork.testing import ScriptedModel
from branchwork.workflow.options import Options
from branchwork.workflow.services import open_local_services, open_services

PLUGIN = '''
from branchwork import BaseAgent, PlanGenerateAgent, tool

class Critic(BaseAgent):
    """Finds faults."""
    abilities = ("critique",)

@tool
def stars(text: str) -> int:
    return len(text)
'''


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("critic", None)


@pytest.fixture
def load(workspace):
    async def opened(plugins, options):
        settings = load_settings({"workspace": workspace, "plugins": plugins}).settings
        async with open_local_services(settings, options) as kit, open_services(kit, options):
            return kit

    return lambda *plugins, **more: asyncio.run(opened(plugins, Options(model=ScriptedModel([]), **more)))


def install(site, source, target="critic"):
    (site / "critic.py").write_text(source)
    (site / "critic-1.dist-info").mkdir()
    (site / "critic-1.dist-info/METADATA").write_text("Name: critic\nVersion: 1\n")
    (site / "critic-1.dist-info/entry_points.txt").write_text(f"[branchwork.plugins]\nmine = {target}\n")


@pytest.mark.parametrize("way", ["entry point", "module", "file"])
def test_agents_and_tools_load_with_their_source(site, load, way):
    (site / "critic.py").write_text(PLUGIN)
    source = {"entry point": "entry point mine (critic)", "module": "critic", "file": str(site / "critic.py")}[way]
    if way == "entry point":
        install(site, PLUGIN)
    kit = load() if way == "entry point" else load(source)
    assert (kit.dispatcher.route("critique").source, kit.tools["stars"].source) == (source, source)
    assert kit.dispatcher.specialists == {"critique": "Finds faults."}
    assert kit.dispatcher.route("plan_generation").source == "built-in"


def test_an_entry_point_can_name_one_object(site, load):
    install(site, PLUGIN, "critic:stars")
    kit = load()
    assert "stars" in kit.tools and kit.dispatcher.specialists == {}


def test_a_flag_beats_an_entry_point_and_a_call_beats_both(site, load):
    class Mine(BaseAgent):
        abilities = "critique"

    def shell(command: str): ...

    install(site, PLUGIN)
    (site / "own.yaml").write_text("ability: critique\nprompt: Be harsh.")
    assert load(site / "own.yaml").dispatcher.specialists == {"critique": "Be harsh."}
    kit = load(site / "own.yaml", agents=[Mine], tools=[shell])
    assert (kit.dispatcher.route("critique").agent, kit.tools["shell"].source) == (Mine, "argument")


@pytest.mark.parametrize("tools", ["[read_file, shell]", "read_file, shell", "\r\n- read_file\r\n- shell"])
def test_a_yaml_agent_is_read_as_people_save_it(site, load, tools):
    text = f"Ability: 审校\r\nDescription: no\r\nPrompt: 1.10\r\nModel: scripted\r\nTools: {tools}\r\n"
    (site / "agent.YML").write_text(text, encoding="utf-16", newline="")
    agent = load(site / "agent.YML").dispatcher.route("审校").agent
    assert (agent.description, agent.prompt, agent.model) == ("no", "1.10", "scripted")
    assert agent.tools == ("read_file", "shell")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("bad.py", "\n1 / 0", r"ZeroDivisionError: division by zero \(bad.py, line 2\)"),
        ("bad.py", "def", r"SyntaxError: .*line 1"),
        ("bad.py", "raise SystemExit(4)", "SystemExit: 4"),
        ("bad.py", "def helper(): ...", "holds no agent"),
        ("bad.py", PLUGIN.replace("def stars", "def recall"), "'recall' cannot name a tool"),
        ("bad.py", None, "no such file"),
        ("bad.yaml", "ability: a\npromt: b", ":2: unknown key 'promt'; did you mean 'prompt'"),
        ("bad.yaml", "ability: a", "'prompt' is missing"),
        ("folder", None, "no such module is installed"),
    ],
)
def test_a_broken_plugin_is_named_with_its_cause(site, load, name, text, cause):
    if text:
        (site / name).write_text(text)
    with pytest.raises(UsageError, match=f"{name}.*{cause}"):
        load(site / name)


def test_a_missing_module_is_told_from_a_missing_dependency(site, load):
    (site / "critic.py").write_text("import critical_parts")
    with pytest.raises(UsageError, match=r"plugin critic cannot be loaded: .*'critical_parts'"):
        load("critic")
    with pytest.raises(UsageError, match=r"plugin critics\.agents: no such module is installed"):
        load("critics.agents")


@pytest.mark.parametrize(
    ("ending", "cause", "keeps_its_tool"),
    [
        ("import critical_parts", "critical_parts", False),
        ("class Later(Critic):\n    prompt = '{{'", "Later's prompt:1", False),
        ("Critic.tools = ['wikipedia']", "'wikipedia', which is not loaded", True),
        ("Critic.model = 'remote'", "needs an endpoint", True),
    ],
)
def test_an_installed_plugin_that_cannot_work_is_named_and_left_out(site, load, ending, cause, keeps_its_tool):
    install(site, PLUGIN + ending)
    notices = []
    kit = load(notify=notices.append)
    assert (kit.dispatcher.specialists, "stars" in kit.tools) == ({}, keeps_its_tool)
    [notice] = notices
    assert notice.startswith("entry point mine (critic)") and cause in notice and "left out" in notice


def test_an_agent_that_raises_during_a_run_is_named(workspace):
    class Careless(branchwork.PlanGenerateAgent):
        async def generate(self, *args):
            raise KeyError("oops")

    with pytest.raises(UsageError, match="Careless raised KeyError: 'oops'"):
        branchwork.run("A goal", model=ScriptedModel([]), agents=[Careless], workspace=workspace)
