"""The two ways to review a prepared case. Each returns what is stored as its result."""

import argparse
import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.goals.passes import say
from benchmarks.verify.case import Case, git
from branchwork.config.sources import load_settings
from branchwork.data_structure.messages import Message, Reply
from branchwork.errors import BranchworkError
from branchwork.models.base import Request
from branchwork.models.pool import open_models

ENDPOINT_FLAGS = ("model", "base_url", "api", "effort", "context_window", "request_timeout", "idle_timeout")

_COMMAND = Path(__file__).with_name("sealed_command.py")
_PROMPT = """\
Review this change. Find as many real faults as you can: behaviour that misses the goal, breaks what worked before, or
silently gives a wrong result. Leave out matters of style. Answer with a numbered list that gives, for each fault, where
it is, an input that shows it, and what goes wrong. If you find none, answer "No faults."

The goal of the change:
{goal}

The diff:
{diff}"""


def review(case: Case, folder: Path, flags: argparse.Namespace) -> dict[str, Any]:
    endpoint = [f"--{name.replace('_', '-')}={value}" for name, value in _endpoint(flags).items()]
    # The path is relative so that it holds in any copy of the case. -I keeps Branchwork itself from importing by it.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(["src", "."])}
    command = [sys.executable, "-I", str(_COMMAND), "review", case.goal, "--base", "base", "--json"]
    done = subprocess.run(
        [*command, *endpoint, *flags.review_flags], cwd=folder, env=environment, stdout=subprocess.PIPE, check=False
    )
    try:
        result: dict[str, Any] = json.loads(done.stdout)
    except ValueError:
        result = {}
    if "findings" not in result or result["status"] == "paused":
        raise BranchworkError(f"the review did not finish, and exited with {done.returncode}")
    return result


def one_request(case: Case, folder: Path, flags: argparse.Namespace) -> dict[str, Any]:
    diff = git(folder, "diff", "--no-color", "--no-ext-diff", "--unified=10", "base", "HEAD")
    settings = load_settings(_endpoint(flags) | {"workspace": folder}).settings
    request = Request("review", (Message(role="user", content=_PROMPT.format(goal=case.goal, diff=diff)),))

    async def ask() -> Reply:
        async with open_models(settings, say) as models:
            return await models.for_ability(request.ability).complete(request)

    reply = asyncio.run(ask())
    if reply.problem:
        raise BranchworkError(f"the model's reply was {reply.problem}")
    return {"answer": reply.message.content, "usage": reply.usage.model_dump()}


def _endpoint(flags: argparse.Namespace) -> dict[str, str]:
    return {name: value for name in ENDPOINT_FLAGS if (value := getattr(flags, name))}


ARMS = {"review": review, "one-request": one_request}
