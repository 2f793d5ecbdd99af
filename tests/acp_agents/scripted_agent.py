"""An ACP agent for tests: `python scripted_agent.py SCRIPT.py`, where the script defines `turn(it)`.

It writes the protocol's JSON itself, since importing the SDK would take most of each test's time.
"""

import json
import runpy
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

USAGE = {"totalTokens": 1_100, "inputTokens": 400, "cachedReadTokens": 600, "outputTokens": 100}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


class Refusal(Exception):
    """Raised by a turn to answer its prompt with an error: `Refusal(code, message, data)`."""


@dataclass
class Turn:
    """`number` counts the session's prompts from 1."""

    folder: Path
    prompt: str
    number: int
    mode: str
    send = staticmethod(send)
    Refusal = Refusal

    def update(self, kind, /, **fields):
        send(method="session/update", params={"sessionId": "one", "update": {"sessionUpdate": kind, **fields}})

    def say(self, text):
        self.update("agent_message_chunk", content={"type": "text", "text": text})

    def write(self, name, text):
        path = self.folder / name
        if allowed := self.may(name, title="Write", kind="edit", locations=[{"path": str(path)}]):
            path.write_text(text)
        self.update("tool_call_update", toolCallId=name, status="completed" if allowed else "failed")

    def shell(self, command):
        """What it printed."""
        output = subprocess.getoutput(command) if self.may(command, title="Run", kind="execute") else ""
        self.update("tool_call_update", toolCallId=command, status="completed", rawOutput=output)
        return output

    def may(self, name, **fields):
        call = {"toolCallId": name}
        self.update("tool_call", **call, rawInput=name, **fields)
        kinds = ("allow_always", "allow_once", "reject_once")
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
        params = {"sessionId": "one", "toolCall": call, "options": options}
        send(id=name, method="session/request_permission", params=params)
        answer = next(each for each in map(json.loads, sys.stdin) if each.get("id") == name)
        return answer["result"]["outcome"].get("optionId") == "allow_once"


def serve(script):
    number, mode = 0, ""
    for message in map(json.loads, sys.stdin):
        match message.get("method"):
            case method if method in script.get("ERRORS", ()):
                send(id=message["id"], error=script["ERRORS"][method])
            case "initialize":
                login = {"id": "login", "name": "Log in", "description": "Run `scripted login`"}
                can = {"auth": {"status": {}}} if "ACCOUNT" in script else {}
                hello = {"protocolVersion": 1, "authMethods": [login], "agentCapabilities": can}
                info = {"agentInfo": {"name": "scripted", "version": script["VERSION"]}} if "VERSION" in script else {}
                send(id=message["id"], result=hello | info)
            case "auth/status":
                send(id=message["id"], result={"state": "authenticated", "accounts": [{"label": script["ACCOUNT"]}]})
            case "session/set_mode":
                mode = message["params"]["modeId"]
                send(id=message["id"], result={})
            case "session/new":
                folder = Path(message["params"]["cwd"])
                send(id=message["id"], result={"sessionId": "one"})
            case "session/prompt":
                number += 1
                try:
                    reason = script["turn"](Turn(folder, message["params"]["prompt"][0]["text"], number, mode))
                    usage = script.get("USAGE", USAGE)
                    send(id=message["id"], result={"stopReason": reason or "end_turn", "usage": usage})
                except Refusal as error:
                    send(id=message["id"], error=dict(zip(("code", "message", "data"), error.args, strict=False)))


if __name__ == "__main__":
    serve(runpy.run_path(sys.argv[1]))
