"""What needs no server."""

import asyncio
import subprocess
import sys

import pytest

import branchwork
from branchwork.cluster import connection
from branchwork.cluster.worker_cache import settings_for
from branchwork.config.sources import load_settings, storable
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import fold
from branchwork.testing import ScriptedModel
from tests.scripts import script, split, subtask

OURS, THEIRS = "https://ours.test/v1", "https://theirs.test/v1"


@pytest.mark.parametrize(
    ("workers_url", "runs_url", "used", "with_key"),
    [
        (OURS, None, OURS, True),
        (OURS, OURS, OURS, True),
        (OURS, THEIRS, THEIRS, False),
        (None, THEIRS, THEIRS, True),
        (None, None, None, True),
    ],
)
def test_a_worker_with_an_endpoint_sends_its_key_nowhere_else(
    workspace, monkeypatch, workers_url, runs_url, used, with_key
):
    loaded = load_settings({"workspace": workspace, "base_url": runs_url})
    started = ev.RunStarted(
        goal="g", workspace=str(workspace), limits=loaded.settings.limits, settings=storable(loaded)
    )
    (workspace / ".env").write_text("OPENAI_BASE_URL=https://written-by-the-agent.test/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "the-workers-key")
    settings = settings_for(fold("run", [started]), load_settings({"base_url": workers_url}).settings).settings
    assert (settings.base_url, settings.api_key is not None) == (used, with_key)
    assert ("OPENAI_API_KEY" in settings.keys) == (workers_url is None)  # A provider of the run's could name it.


def test_temporals_own_variables_give_the_namespace_key_and_tls(monkeypatch):
    async def given(**config):
        return config

    monkeypatch.setattr(connection.Client, "connect", given)
    for name, value in {"NAMESPACE": "team", "API_KEY": "secret", "TLS_SERVER_NAME": "temporal.test"}.items():
        monkeypatch.setenv(f"TEMPORAL_{name}", value)
    config = asyncio.run(connection.connect("127.0.0.1:1"))
    assert (config["namespace"], config["api_key"], config["tls"].domain) == ("team", "secret", "temporal.test")


def test_a_workspace_cannot_choose_the_journal_or_the_server(workspace):
    (workspace / "branchwork.yaml").write_text("journal: postgresql://elsewhere.test/x\ntemporal: elsewhere.test:7233")
    loaded = load_settings({"workspace": workspace})
    assert (loaded.settings.journal, loaded.settings.temporal, len(loaded.warnings)) == (None, None, 2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "Do it", "--temporal", "http://localhost"], "write HOST:PORT"),
        (["worker"], "pass --temporal"),
    ],
)
def test_bad_usage_is_named(command, words, cause):
    ran = command(*words)
    assert ran.code == 2 and cause in ran.err


def test_a_programs_own_objects_cannot_go_to_workers(workspace):
    with pytest.raises(branchwork.UsageError, match="load them with plugins="):
        branchwork.run("Do it", workspace=workspace, model=ScriptedModel([]), temporal="127.0.0.1:1")


def test_a_run_on_one_machine_imports_none_of_it(workspace, endpoint):
    endpoint(script(plan=split(subtask("one"))))
    program = (
        "import sys; from branchwork.cli import main; assert main(['run', 'Do it']) == 0;"
        "assert not {'temporalio', 'psycopg', 'branchwork.cluster'} & sys.modules.keys()"
    )
    ran = subprocess.run([sys.executable, "-c", program], cwd=workspace, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
