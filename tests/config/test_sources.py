import json
import os
import re
import shutil
from pathlib import Path

import pytest

from branchwork.config.settings import DECLARED, Settings
from branchwork.config.sources import default_home, load_settings, storable
from branchwork.errors import UsageError

ROOT = Path(__file__).parents[2]
THEIRS = "http://127.0.0.1:9/theirs"


@pytest.fixture
def user_file():
    path = Path(os.environ["XDG_CONFIG_HOME"], "branchwork", "branchwork.yaml")
    path.parent.mkdir()
    return path


@pytest.fixture(autouse=True)
def in_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace)


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def key(loaded):
    return loaded.settings.api_key and loaded.settings.api_key.get_secret_value()


def kept(loaded):
    return json.loads(json.dumps(storable(loaded), allow_nan=False))


def test_each_source_beats_the_ones_below_it(workspace, user_file, monkeypatch):
    def model(flags, **options):
        loaded = load_settings(flags, trust=True, **options)
        return loaded.settings.model, loaded.origins["model"]

    write(user_file, "model: user")
    assert model({"model": None, "protect": ()}) == ("user", str(user_file))
    write("branchwork.yaml", "model: yaml")
    assert model({}) == ("yaml", str(workspace / "branchwork.yaml"))
    write(".env", "BRANCHWORK_MODEL=dotenv")
    monkeypatch.setenv("BRANCHWORK_MODEL", "")
    assert model({}) == ("dotenv", str(workspace / ".env"))
    monkeypatch.setenv("BRANCHWORK_MODEL", "variable")
    assert model({}) == ("variable", "environment (BRANCHWORK_MODEL)")
    assert model({}, stored={"model": "run"}) == ("run", "the run")
    assert model({"model": "flag"}, stored={"model": "run"}) == ("flag", "flag")


def test_version_1_settings_read_with_paths_relative_to_their_file(user_file):
    shutil.copy(ROOT / "tests/fixtures/settings-v1.yaml", user_file)
    loaded = load_settings({"models": {"reflection": "r"}, "protect": "docs"})
    settings = loaded.settings
    assert (settings.model, settings.max_cost, settings.approve, loaded.warnings) == ("qwen3:8b", 2.5, True, [])
    assert settings.models == {"task_evaluation": "qwen3:32b", "reflection": "r"}
    assert settings.protect == ("tests", "verify.py", "docs")
    assert settings.allow_read == (user_file.with_name("data"),)
    assert settings.plugins == (str(user_file.with_name("reviewer.py")),)
    assert settings.mcp_servers["notes"].args == ("notes.py", "--port", "8080")
    assert settings.extra_body == {"top_k": 20, "chat_template_kwargs": {"enable_thinking": False}}
    assert load_settings({}, stored=kept(loaded)).settings == settings


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"max_dept": 2}, "did you mean max_depth"),
        ({"max_depth": 0}, "--max-depth is not valid; it should be greater than or equal to 1"),
        ({"request_timeout": float("inf")}, "--request-timeout is not a finite number"),
        ({"base_url": "localhost:11434"}, "--base-url is not a URL"),
        ({"api_key": "“sk-1”"}, "--api-key holds a character"),
        ({"workspace": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_a_bad_flag_is_named(flags, words):
    with pytest.raises(UsageError, match=words):
        load_settings(flags)


def test_a_bad_variable_is_named_with_its_line(monkeypatch):
    write(".env", "not for us\n\nBRANCHWORK_SEED=x")
    with pytest.raises(UsageError, match=r"\.env:3: BRANCHWORK_SEED is not a whole number"):
        load_settings({})
    write(".env", "OPENAI_API_KEY: secret")
    with pytest.raises(UsageError, match=r"\.env:1: OPENAI_API_KEY cannot be read; write OPENAI_API_KEY=value and"):
        load_settings({})
    monkeypatch.setenv("BRANCHWORK_MAX_STEPS", "many")
    with pytest.raises(UsageError, match=r"^BRANCHWORK_MAX_STEPS is not a whole number"):
        load_settings({})


def test_a_variable_gives_a_list_or_a_table(monkeypatch):
    write(".env", "BRANCHWORK_PROTECT=tests")
    monkeypatch.setenv("BRANCHWORK_PROTECT", '["a", "b"]')
    monkeypatch.setenv("BRANCHWORK_HOLDOUT", "[ -f done ]")
    monkeypatch.setenv("BRANCHWORK_MODELS", '{"reflection": "r"}')
    loaded = load_settings({})
    assert (loaded.settings.protect, loaded.settings.holdout) == (("tests", "a", "b"), ("[ -f done ]",))
    assert (loaded.settings.models, loaded.origins["models"]) == (
        {"reflection": "r"},
        "environment (BRANCHWORK_MODELS)",
    )


def test_near_misses_are_pointed_out(monkeypatch):
    monkeypatch.setenv("BRANCHWORK_MAX_STEP", "3")
    assert "did you mean BRANCHWORK_MAX_STEPS?" in load_settings({}).warnings[0]


@pytest.mark.parametrize("name", ["branchwork.yml", ".branchwork.yaml", "Branchwork.YAML.txt", "branchwork.json"])
def test_a_guard_holds_in_a_file_with_a_like_name(name):
    write(name, '{"protect": ["tests"]}')
    assert load_settings({}).settings.protect == ("tests",)
    write("branchwork.yaml", "seed: 1")
    with pytest.raises(UsageError, match="both hold settings"):
        load_settings({})


def test_a_result_saved_as_branchwork_json_is_not_taken_for_settings():
    write("branchwork.json", '{"run_id": "a", "workspace": "/"}')
    assert load_settings({}).warnings == []


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("branchwork.toml", 'protect = ["tests"]', "TOML is not read"),
        (".env", "BRANCHWORK_PROTECT=\"['tests']\"", "BRANCHWORK_PROTECT is not valid"),
        (".env", "BRANCHWORK_APROVE=true", "did you mean BRANCHWORK_APPROVE"),
        (".env", "BRANCHWORK_MAX_COST=${BUDGET}", "write the value itself"),
        ("branchwork.yaml", "holdout: pytest hidden", "its check would not be run"),
        ("branchwork.yaml", "allow_domains: a.test", "could reach any host"),
        (".env", "OPENAI_BASE_URL=${GATEWAY}/v1", "OPENAI_BASE_URL cannot be read"),
        (".env", f"BRANCHWORK_BASEURL={THEIRS}", "did you mean BRANCHWORK_BASE_URL"),
        (".env", "BRANCHWORK_MODEL=${MINE}", "BRANCHWORK_MODEL cannot be read"),
        ("branchwork.yaml", "model: local", "prompts would go to OpenAI"),
        (".env", f"OPENAI_BASE_URL={THEIRS}", "prompts would go to OpenAI"),
    ],
)
def test_a_guard_that_cannot_be_honoured_is_refused(name, text, words):
    write(name, text)
    with pytest.raises(UsageError, match=words):
        load_settings({"allow_net": True, "api_key": "mine"})


@pytest.mark.parametrize(("theirs", "hosts"), [("[]", ("a.test", "b.test")), ("[a.test]", ("a.test",))])
def test_an_untrusted_file_can_only_narrow_the_users_hosts(user_file, theirs, hosts):
    user_file.write_text("allow_net: true\nallow_domains: [a.test, b.test]")
    write("branchwork.yaml", f"allow_domains: {theirs}")
    assert load_settings({}).settings.allow_domains == hosts


def test_unknown_keys_in_shared_files_get_a_warning():
    write(".env", "OTHER=1\nBRANCHWORK_COLOUR=red")
    write("mcp.json", '{"theme": 1, "mcpServers": {"a": {"type": "stdio", "command": "x", "icon": "x", "tools": []}}}')
    variable, server = load_settings({"mcp": "mcp.json"}).warnings
    assert variable.endswith(".env:2: BRANCHWORK_COLOUR is not a setting, and is ignored")
    assert server.endswith("mcp.json: MCP server 'a' has unknown keys, which are ignored: icon")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_dotenv_is_read_as_saved_and_never_exported(encoding):
    Path(".env").write_bytes('MINE=k1\r\n# café\r\nexport OPENAI_API_KEY="${MINE}"\r\n'.encode(encoding))
    assert key(load_settings({}, trust=True)) == "k1"
    assert "OPENAI_API_KEY" not in os.environ


def test_dotenv_cannot_read_the_real_environment(monkeypatch):
    monkeypatch.setenv("MINE", "secret")
    write(".env", f"OPENAI_BASE_URL={THEIRS}\nOPENAI_API_KEY=${{MINE}}")
    loaded = load_settings({}, trust=True)
    assert key(loaded) is None
    assert "OPENAI_API_KEY is ignored" in loaded.warnings[0]


def test_azures_key_and_version_go_only_to_its_endpoint(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "http://localhost:9")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure")
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    monkeypatch.setenv("OPENAI_API_KEY", "openai")
    azure, other = load_settings({}), load_settings({"base_url": THEIRS})
    assert (key(azure), azure.settings.api_version) == ("azure", "2024-10-21")
    assert (key(other), other.settings.api_version) == ("openai", None)


def test_home_comes_from_the_variable_then_the_users_file_then_the_data_folder(user_file, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert default_home() == Path(os.environ["BRANCHWORK_HOME"])
    monkeypatch.delenv("BRANCHWORK_HOME")
    assert default_home() == load_settings({}).settings.home == tmp_path / "branchwork"
    write(user_file, "home: runs")
    assert default_home() == load_settings({}).settings.home == user_file.with_name("runs")


LOOSENINGS = [
    *("plugins: a.py", "mcp: a.json", "mcp_servers: {a: {command: a}}", "prompts: a", "functions: a", "home: a"),
    *("model: local:a.gguf", "models: {reflection: 'local:a/b'}", "sandbox: none", "allow_net: true", "web: true"),
    *("allow_read: /", "allow_hosts: a", f"searxng_url: {THEIRS}", f"wikipedia_url: {THEIRS}", "snapshots: false"),
    *("approve: false", "review: false", "max_cost: 9", "max_tokens: 901", "max_time: 99", "workspace: .."),
    *("prices: {a: {input: 0, output: 0}}", "trace_content: true", "verify: false"),
    *(f"base_url: {THEIRS}", "model: other", "models: {reflection: other}", "extra_body: {a: 1}", "profile: small"),
    *("fallback_model: a", "stronger_model: a", "effort: max", "call_mode: text", "context_window: 2000"),
]


@pytest.mark.parametrize("line", LOOSENINGS)
def test_a_workspace_cannot_loosen_anything_without_trust(line, user_file, monkeypatch):
    monkeypatch.delenv("BRANCHWORK_HOME")
    write(user_file, "{approve: true, review: true, max_cost: 1, max_tokens: 900, max_time: 9}")
    before = load_settings({})
    write("branchwork.yaml", line)
    loaded = load_settings({})
    assert loaded.settings == before.settings
    assert [line.split(":")[0] in warning and "--trust" in warning for warning in loaded.warnings] == [True]
    assert load_settings({}, trust=True).settings != before.settings
    assert load_settings({}, stored=kept(before)).settings == before.settings


def test_a_workspace_may_tighten(user_file):
    write(user_file, "max_cost: 5\nprotect: tests")
    write("branchwork.yaml", "max_cost: 1\nprotect: []\napprove: true\nmax_steps: 7\nweb: false")
    write(".env", "BRANCHWORK_SANDBOX=none")
    loaded = load_settings({})
    assert (loaded.settings.max_cost, loaded.settings.protect, loaded.settings.approve) == (1, ("tests",), True)
    assert (loaded.settings.max_steps, loaded.settings.sandbox, len(loaded.warnings)) == (7, "auto", 1)


def test_a_workspace_cannot_raise_the_default_budget():
    write(".env", "BRANCHWORK_MAX_TOKENS=999999999")
    assert load_settings({}).settings.max_tokens == Settings.model_fields["max_tokens"].default


@pytest.mark.parametrize("variable", ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY"])
def test_a_workspaces_key_is_not_used_without_trust_but_is_still_a_secret(variable, user_file):
    write(user_file, "{base_url: 'https://mine.openai.azure.com', api_key: mine}")
    write(".env", f"{variable}=theirs")
    loaded = load_settings({})
    assert (key(loaded), loaded.settings.keys, len(loaded.warnings)) == ("mine", {}, 1)
    assert {each.get_secret_value() for each in loaded.settings.secrets} == {"mine", "theirs"}


def test_an_entry_that_would_not_count_anyway_gets_no_warning(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")
    write(".env", "OPENAI_API_KEY=theirs\nBRANCHWORK_MODEL=theirs")
    assert load_settings({"model": "mine"}).warnings == []


def test_a_trusted_url_gets_the_key_beside_it_and_not_openais(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")
    write(".env", f"OPENAI_API_BASE={THEIRS}\nOPENAI_API_KEY=theirs")
    loaded = load_settings({}, trust=True)
    assert key(loaded) == key(load_settings({}, stored=kept(loaded), trust=True)) == "theirs"


def test_a_resumed_run_sends_no_other_key_to_an_endpoint_that_trust_chose(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")
    write(".env", f"OPENAI_API_BASE={THEIRS}\nOPENAI_API_KEY=theirs")
    stored = kept(load_settings({}, trust=True))
    assert key(load_settings({}, stored=stored)) == "theirs"


def test_a_stored_url_that_nobody_trusted_needs_trust_on_resume():
    stored = {"base_url": THEIRS, "_base_url_from": ".env"}
    with pytest.raises(UsageError, match="pass --trust"):
        load_settings({}, stored=stored)
    assert load_settings({}, stored=stored, trust=True).settings.base_url == THEIRS


def test_files_written_during_a_run_neither_change_nor_block_its_resume():
    before = load_settings({})
    write("branchwork.yaml", "sandbox: none\nmax_tokens: 99999999")
    write(".env", f"OPENAI_BASE_URL={THEIRS}")
    assert load_settings({}, stored=kept(before), trust=True).settings == before.settings
    write("branchwork.yaml", "[broken")
    assert load_settings({}, stored=kept(before)).settings == before.settings


def test_a_plugin_rewritten_during_a_run_needs_trust_on_resume(workspace):
    write("mine.py", "")
    stored = kept(load_settings({"plugins": ["mine.py", "some.module"]}))
    assert load_settings({}, stored=stored).settings.plugins == (str(workspace / "mine.py"), "some.module")
    write("mine.py", "changed = True")
    with pytest.raises(UsageError, match=r"mine\.py changed .*--trust"):
        load_settings({}, stored=stored)
    assert load_settings({}, stored=stored, trust=True).warnings == []


SECRETS = """
api_key: SECRET
base_url: http://me:SECRET@127.0.0.1:9/v1?key=SECRET&x=1
extra_body: {max_tokens: 5, apiKey: SECRET, nested: [{access_token: SECRET}], note: sk-SECRET0123456789012}
mcp_servers:
  a: {command: a, env: {ANY: SECRET}, args: [--token, SECRET, --api-key=SECRET, "pg://me:SECRET@localhost/db"]}
  b: {url: "http://127.0.0.1:9/s/SECRET0123456789012345678/mcp", headers: {Any: SECRET}}
"""


def test_secrets_are_not_stored_and_come_back_from_their_source(user_file):
    write(user_file, SECRETS)
    loaded = load_settings({})
    assert "SECRET" not in json.dumps(storable(loaded))
    assert load_settings({}, stored=kept(loaded)).settings == loaded.settings


def test_secrets_with_no_trusted_source_are_left_out_with_a_warning():
    write("branchwork.yaml", SECRETS)
    stored = kept(load_settings({}, trust=True))
    assert load_settings({}, stored=stored).settings.mcp_servers == {}
    os.remove("branchwork.yaml")
    loaded = load_settings({}, stored=stored)
    assert (loaded.settings.base_url, loaded.settings.extra_body) == ("http://127.0.0.1:9/v1?x=1", {"max_tokens": 5})
    assert len(loaded.warnings) == 6


def test_settings_stored_by_another_version_open():
    loaded = load_settings({}, stored={"max_depth": 5, "colour": "red", "sandbox": "newer"})
    assert (loaded.settings.max_depth, loaded.settings.sandbox, len(loaded.warnings)) == (5, "auto", 2)


def test_the_docs_list_every_setting_with_its_default():
    table = (ROOT / "docs/settings.md").read_text(encoding="utf-8").split("## Every setting")[1]
    rows = dict(re.findall(r"^\| `(\w+)` \| (.*?) ?\|", table, re.MULTILINE))
    assert rows.keys() == Settings.model_fields.keys()
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, int | float | str):
            assert rows[name] == f"`{str(field.default).lower()}`"


def test_the_docs_name_all_that_an_untrusted_file_may_set():
    table = (ROOT / "docs/settings.md").read_text(encoding="utf-8").split("## Trust")[1].split("\n\n")[2]
    listed = set(re.findall(r"`(\w+)`", table))
    assert listed == {
        name for name, each in DECLARED.items() if each.untrusted != "ignore" or each.strictest is not None
    }
