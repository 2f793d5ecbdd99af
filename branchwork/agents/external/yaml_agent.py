"""An agent written as a YAML file."""

from pathlib import Path

from pydantic import field_validator

from branchwork.agents.ability import BUILT_IN, Ability
from branchwork.agents.base import BaseAgent
from branchwork.agents.external.acp_agent import acp_agent
from branchwork.config.document import read_document
from branchwork.data_structure.base import Record
from branchwork.data_structure.plan import Name, Text
from branchwork.errors import UsageError


class AgentFile(Record):
    ability: Name
    description: str = ""
    prompt: Text | None = None
    command: Text | None = None
    tools: tuple[str, ...] | None = None
    model: str | None = None

    @field_validator("tools")
    @classmethod
    def _split_at_commas(cls, tools: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """People write `tools: read_file, shell` without the brackets."""
        return tools and tuple(name for item in tools for name in item.replace(",", " ").split())


def read_agent(path: Path) -> type[BaseAgent]:
    file = read_document(path, AgentFile)
    if not file.command:
        if not file.prompt:
            raise UsageError("'prompt' is missing: give one, or the command of an ACP agent")
        fields = file.model_dump(exclude={"ability", "command"})
        return type(path.stem, (BaseAgent,), {"abilities": (file.ability,), **fields})
    if file.tools is not None or file.model:
        raise UsageError("an agent with a command has its own tools and model: set them in that program")
    if file.ability in BUILT_IN and file.ability != Ability.TASK_EXECUTION:
        raise UsageError(f"an agent with a command does subtasks, so it cannot have the ability {file.ability}")
    return acp_agent(file.command, file.ability, description=file.description, prompt=file.prompt or "")
