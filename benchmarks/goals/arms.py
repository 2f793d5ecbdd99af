"""Branchwork, Branchwork with no splitting, and one direct call. The peer is in peer.py."""

import re
import textwrap
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import httpx2

from benchmarks.goals.confinement import COMMAND_SECONDS
from benchmarks.goals.goal import Task
from benchmarks.goals.trial import Claim, Endpoint
from branchwork.config.settings import Settings
from branchwork.config.sources import Loaded
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.plan import Plan, SubtaskSpec
from branchwork.data_structure.text import one_line
from branchwork.models.local import serve
from branchwork.models.wire import chat
from branchwork.workflow import runner
from branchwork.workflow.options import Options

_BLOCK = re.compile(r"^```[^\n]*\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)
_DEFINITION = re.compile(r"^def (\w+)\(", re.MULTILINE)


async def branchwork(task: Task, workspace: Path, endpoint: Endpoint, records: Path) -> Claim:
    return await _run(runner.plan_for(task.text, task.checks), task, workspace, endpoint, records)


async def no_splitting(task: Task, workspace: Path, endpoint: Endpoint, records: Path) -> Claim:
    plan, limits = unsplit(runner.plan_for(task.text, task.checks))
    return await _run(plan, task, workspace, endpoint, records, **limits)


def unsplit(root: Plan) -> tuple[Plan, dict[str, Any]]:
    """One subtask with the user's checks. Each repair that it may not have becomes another round of attempts."""
    whole, usual = SubtaskSpec(name=one_line(root.goal, 60), goal=root.goal, milestones=root.milestones), Limits()
    plan = Plan(goal=root.goal, milestones=root.milestones, subtasks=(whole,))
    return plan, {"max_attempts": usual.max_attempts * (1 + usual.most_repairs), "max_repairs": 0}


async def direct(task: Task, workspace: Path, endpoint: Endpoint, records: Path) -> Claim:
    body = endpoint.sampling | {"model": endpoint.model, "messages": [{"role": "user", "content": task.question}]}
    async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=None) as client:  # The meter is plain HTTP.
        key = {"Authorization": f"Bearer {endpoint.key}"}
        response = await client.post(f"{endpoint.url}/chat/completions", json=body, headers=key)
    if response.status_code != 200:
        return Claim(False, ending="failed")
    reply = chat.parse(response.json())
    if task.answer_file:
        path = workspace / task.answer_file
        path.write_text(completed(path.read_text("utf-8"), reply.content), "utf-8", "replace")
    return Claim(not reply.problem, reply.content, "failed" if reply.problem else "done")


def completed(stub: str, reply: str) -> str:
    """The stub's last function as the reply gives it, whether whole or as a body alone."""
    function, blocks = _DEFINITION.findall(stub)[-1], _BLOCK.findall(reply) or [reply]
    whole: str | None = next((block for block in blocks if function in _DEFINITION.findall(block)), None)
    return whole or stub + textwrap.indent(textwrap.dedent(blocks[0]), "    ")


def settings_for(task: Task, workspace: Path, endpoint: Endpoint, records: Path) -> dict[str, Any]:
    return {
        "workspace": workspace,
        "home": records / "home",
        "model": "local" if endpoint.embedded else endpoint.model,
        "base_url": endpoint.url,
        "api_key": endpoint.key,
        "seed": endpoint.seed,
        "extra_body": endpoint.extra_body,
        "protect": task.protect,
        "command_timeout": COMMAND_SECONDS,
        "check_timeout": COMMAND_SECONDS,
        "request_timeout": 86_400,  # The meter keeps the time.
    }


def already_served(endpoint: Endpoint) -> AbstractContextManager[object]:
    """A run treats the embedded model exactly as it does for a user, but finds it served, behind the meter."""
    served = endpoint.embedded and replace(endpoint.embedded, base_url=endpoint.url, api_key=endpoint.key)
    return patch.object(serve, "serve_local", lambda *_: nullcontext(served))


async def _run(plan: Plan, task: Task, workspace: Path, endpoint: Endpoint, records: Path, **limits: Any) -> Claim:
    # Not load_settings: nothing in the user's environment or files may change a result.
    settings = Settings(**settings_for(task, workspace, endpoint, records), **limits)
    with already_served(endpoint):
        result = await runner.start(plan, Loaded(settings), Options())
    (records / "result.json").write_text(result.model_dump_json(indent=2), "utf-8")
    return Claim(result.status == "done", result.answer or "", result.status)
