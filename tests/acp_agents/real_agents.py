"""How to point each real agent at a script on loopback, with a made-up key, and with telemetry and updates off."""

import json
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from branchwork.testing import Raw, ScriptedServer, Seen, call
from tests.models.hosted import Anthropic, Chat, OpenAI, sse

PYTHON = Path(__file__).parents[2] / ".venv-agents/bin/python"
NODE = Path(__file__).parents[2] / ".venv-node"
PROGRAMS = (NODE / "agents/node_modules/.bin", NODE / "bin")
KEY = "made-up-key-for-loopback"


class Lenient:
    """What these agents send is no business of ours."""

    def refusal(self, seen):
        return None


class Messages(Lenient, Anthropic):
    def parts(self, body):
        return [*body.get("tools", ()), *body["messages"]], []

    def answer(self, seen):
        """Claude wants each event named."""
        raw = super().answer(seen)
        named = r"event: \1\n\g<0>"
        return replace(raw, body=re.sub(r'data: {"type": "(\w+)"', named, raw.body)) if raw.status == 200 else raw


class Responses(Lenient, OpenAI):
    def _events(self, body, reply):
        """Codex takes an item's text only after the item has been announced."""
        events = list(super()._events(body, reply))
        for event in events:
            if event["type"] == "response.output_item.done":
                yield event | {"type": "response.output_item.added", "item": event["item"] | {"content": []}}
                yield from (each for each in events if each.get("item_id") == event["item"]["id"])
            if "item_id" not in event:
                yield event

    events = _events


class Completions(Lenient, Chat):
    pass


class Gemini(ScriptedServer):
    def __init__(self, script):
        super().__init__([])
        self.script = script

    def _respond(self, path, headers, content):
        body = json.loads(content or "{}")
        if "streamGenerateContent" not in path:
            return Raw(404, {"error": {"code": 404, "message": "There is no such route."}})
        parts = [(turn["role"], part) for turn in body["contents"] for part in turn["parts"]]
        messages = [
            {"role": "tool" if "functionResponse" in part else role, "content": part.get("text") or json.dumps(part)}
            for role, part in parts
        ]
        names = [each["name"] for tool in body.get("tools", ()) for each in tool.get("functionDeclarations", ())]
        self.requests.append(seen := Seen(names, messages, body, headers, path, len(content)))
        if isinstance(reply := self.script(seen), Raw):
            return reply
        part = (
            {"text": reply}
            if isinstance(reply, str)
            else {"functionCall": {"name": reply.name, "args": reply.arguments}}
        )
        usage = {"promptTokenCount": 1_000, "candidatesTokenCount": 50, "totalTokenCount": 1_050}
        return sse(
            {
                "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
                "usageMetadata": usage,
            }
        )


@dataclass
class Agent:
    """`variables` gives its environment for a mock's URL. `write` and `shell` give calls of its own tools."""

    command: str
    server: type
    variables: Callable
    write: Callable
    shell: Callable


def claude_variables(url, home):
    return {
        "ANTHROPIC_BASE_URL": url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        **dict.fromkeys(("DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER"), "1"),
    }


def codex_variables(url, home):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(f"""
        model = "gpt-5.2"
        model_provider = "mock"
        web_search = "disabled"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = {{ plugins = false, apps = false }}
        [model_providers.mock]
        name = "mock"
        base_url = "{url}"
        env_key = "OPENAI_MOCK_KEY"
        request_max_retries = 0
        stream_max_retries = 0
    """)
    return {"OPENAI_MOCK_KEY": KEY}


def gemini_variables(url, home):
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-flash"},
        "tools": {"useRipgrep": False},
    }
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url.removesuffix("/v1")}


def opencode_variables(url, home):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"scripted": {}}}
    config = {"provider": {"test": provider}, "enabled_providers": ["test"], "model": "test/scripted"}
    config |= {"share": "disabled", "autoupdate": False, "lsp": False, "formatter": False}
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE", "CLAUDE_CODE")
    variables = {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_PURE": "true", "npm_config_offline": "true"}
    return variables | {f"OPENCODE_DISABLE_{name}": "true" for name in off}


def patch(path, text):
    body = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch"
    return call("exec_command", cmd=f"apply_patch <<'END'\n{body}\nEND")


AGENTS = {
    "claude": Agent(
        "claude",
        Messages,
        claude_variables,
        lambda path, text: call("Write", file_path=str(path), content=text),
        lambda command: call("Bash", command=command),
    ),
    "codex": Agent("codex", Responses, codex_variables, patch, lambda command: call("exec_command", cmd=command)),
    "gemini": Agent(
        "gemini",
        Gemini,
        gemini_variables,
        lambda path, text: call("write_file", file_path=str(path), content=text),
        lambda command: call("run_shell_command", command=command),
    ),
    "opencode": Agent(
        "opencode",
        Completions,
        opencode_variables,
        lambda path, text: call("write", filePath=str(path), content=text),
        lambda command: call("bash", command=command, description="Run it"),
    ),
    "deepagents": Agent(
        shlex.join([str(PYTHON), str(Path(__file__).with_name("deep_agent.py"))]),
        Completions,
        lambda url, home: {"OPENAI_BASE_URL": url, "LANGSMITH_TRACING": "false"},
        lambda path, text: call("write_file", file_path=f"/{path.name}", content=text),
        lambda command: call("execute", command=command),
    ),
}
