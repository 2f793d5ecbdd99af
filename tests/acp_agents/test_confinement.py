"""What an agent's program can reach."""

import subprocess

import pytest

import branchwork
from branchwork.testing import ScriptedServer
from branchwork.workspace.sandbox import bubblewrap, landlock
from branchwork.workspace.sandbox.backend import Backend
from tests.acp_agents.conftest import WRITES, Person

SECRETS = {
    ".env": "TOKEN={}",
    "deploy/prod.env": "DATABASE={}",
    ".npmrc": "//packages.example/:_authToken={}",
    "keys/id_rsa": "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
}


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request, workspace):
    if not (bubblewrap.find(workspace).confines if request.param == "bubblewrap" else landlock.abi()):
        pytest.skip(f"{request.param} does not work here")
    return request.param


mounts = pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)


@pytest.fixture
def sees(agent, run, workspace, sandbox):
    """What the agent itself gets from a command. It writes that to a file, where no mask is applied."""

    def sees(command, named="", **keywords):
        turn = f'Path("seen").write_text(it.shell({command!r})); {WRITES}'
        result = run(agent=agent(turn, named=named), sandbox=sandbox, **keywords)
        assert result.status == "done", result.message
        return (workspace / "seen").read_text()

    return sees


def test_it_reaches_nothing_beside_the_workspace_and_no_other_programs_keys(sees, tmp_path, home, monkeypatch):
    (beside := tmp_path / "beside").write_text("private")
    (home / "diary").write_text("private")
    monkeypatch.setenv("STRIPE_API_KEY", "private")
    monkeypatch.setenv("OPENROUTER_API_KEY", "its-own")
    seen = sees(f"cat ../beside {home}/diary; env; rm ../beside")
    assert beside.exists() and "private" not in seen and "OPENROUTER_API_KEY=its-own" in seen


@mounts
def test_secret_files_are_unreadable_to_it_and_git_still_works(sees, put, workspace):
    for name, text in SECRETS.items():
        put(name, text.format("s3cr3tV4lue9f8e7d6c5b4a"))
    put("web/.npmrc", "save-exact=true")
    subprocess.run(["git", "init", "-q", workspace], check=True)
    remote = "https://me:s3cr3tV4lue9f8e7d6c5b4a@git.example/it"
    subprocess.run(["git", "-C", workspace, "remote", "add", "origin", remote], check=True)
    seen = sees("grep -r . . | grep -v hooks; git remote -v; git add -A; git status --short")
    assert "s3cr3t" not in seen and "save-exact" in seen
    assert [line for line in seen.splitlines() if line.startswith("A ")] == ["A  web/.npmrc"]
    assert "s3cr3t" in (workspace / ".npmrc").read_text()


@mounts
def test_the_user_can_open_a_secret_file_to_it(sees, put):
    key = put("tests/server.key", "for-the-tests")
    assert sees("cat tests/server.key", allow_read=[key.parent]) == "for-the-tests"


@pytest.mark.parametrize("sandbox", ["landlock"], indirect=True)
def test_a_sandbox_that_cannot_hide_a_secret_file_does_not_start_it(sees, put):
    secret = put(".env", "TOKEN=s3cr3t")
    with pytest.raises(branchwork.UsageError, match=r"cannot hide \.env"):
        sees("cat .env")
    assert sees("cat .env", allow_read=[secret]) == "TOKEN=s3cr3t"


@mounts
def test_held_out_and_protected_files_are_closed_to_its_commands(sees, put):
    put("held_out.sh", "true # the answer")
    kept = put("kept", "kept")
    assert "answer" not in sees("cat held_out.sh; echo changed > kept", holdout=["sh held_out.sh"], protect=["kept"])
    assert kept.read_text() == "kept"


def test_it_has_the_network(sees):
    with ScriptedServer([]) as server:
        fetch = f"import urllib.request as r; print(r.urlopen('{server.url}/models').read())"
        assert "scripted" in sees(f'no_proxy=127.0.0.1 python3 -c "{fetch}"')


def test_a_known_agent_keeps_its_login_and_cannot_read_anothers(sees, home):
    for name in (".codex", ".claude"):
        (home / name).mkdir()
        (home / name / "auth.json").write_text(f"login of {name}")
    renew = "echo renewed > ~/.codex/new && mv ~/.codex/new ~/.codex/auth.json"
    seen = sees(f"cat ~/.codex/auth.json {home}/.claude/auth.json; {renew}", named="codex-acp")
    assert "login of .codex" in seen and "login of .claude" not in seen
    assert (home / ".codex/auth.json").read_text() == "renewed\n"


@mounts
def test_it_reads_its_settings_and_cannot_plant_a_hook_in_them(sees, home):
    for name in (".claude", "dotfiles"):
        (home / name).mkdir()
    (home / "dotfiles/CLAUDE.md").write_text("Be brief.")
    (home / ".claude/CLAUDE.md").symlink_to(home / "dotfiles/CLAUDE.md")
    (home / ".claude.json").write_text("{}")
    seen = sees("cat ~/.claude/CLAUDE.md; echo hook | tee ~/.claude/settings.json ~/.claude.json", "claude-agent-acp")
    assert "Be brief." in seen
    assert "hook" not in (home / ".claude/settings.json").read_text() + (home / ".claude.json").read_text()


def test_an_unknown_agent_is_given_its_folder_and_key(sees, home, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "its-token")
    given = {"agent_folders": [home / ".config/acme"], "pass_env": ["ACME_TOKEN"]}
    sees("echo $ACME_TOKEN > ~/.config/acme/login", **given)
    assert (home / ".config/acme/login").read_text() == "its-token\n"


@pytest.mark.parametrize("folder", ["home", "workspace", "workspace/inside"])
def test_a_folder_that_is_not_the_agents_own_is_refused(agent, run, tmp_path, folder):
    with pytest.raises(branchwork.UsageError, match="--agent-folder"):
        run(agent=agent(WRITES), agent_folders=[tmp_path / folder])


def test_where_no_sandbox_works_its_commands_need_approval(agent, run, tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "find", lambda workspace: Backend("unavailable", obstacle="there is no bwrap"))
    monkeypatch.setattr(landlock, "abi", lambda: 0)
    (beside := tmp_path / "beside").touch()
    person = Person("reject")
    result = run(agent=agent(f'it.shell("rm ../beside"); {WRITES}; it.say(it.mode)', named="codex-acp"), human=person)
    assert (result.tasks[0].result, person.asked) == ("read-only", ["Run: rm ../beside"]) and beside.exists()
