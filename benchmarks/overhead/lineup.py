"""The arms, and the packages in each one's venv."""

from dataclasses import dataclass
from typing import Literal

VENVS = {
    "openai": ["openai"],
    "branchwork": ["branchwork"],
    "deepagents": ["deepagents", "langchain-openai", "langgraph-checkpoint-sqlite"],
    "pydantic-ai": ["pydantic-ai-slim[openai]"],
    "pydantic-ai-dbos": ["pydantic-ai-slim[openai,dbos]", "dbos"],
    "openai-agents": ["openai-agents"],
    "smolagents": ["smolagents[openai]"],
}


@dataclass(frozen=True)
class Arm:
    name: str
    venv: str
    script: str
    stores: str
    shape: Literal["flat", "split", "judged"] = "flat"
    """How the scripted model lays out the work: in one conversation, or in parts; `judged` parts have no code check."""

    @property
    def is_peer(self):
        return self.venv not in ("openai", "branchwork")


FLOOR = Arm("bare-loop", "openai", "bare_loop.py", "nothing")
OURS = Arm("branchwork", "branchwork", "with_branchwork.py", "journal", "split")
SUBAGENTS = Arm("deepagents-subagents", "deepagents", "with_deepagents.py", "checkpoints", "split")
ARMS = [
    FLOOR,
    OURS,
    Arm("branchwork-judged", "branchwork", "with_branchwork.py", "journal", "judged"),
    Arm("branchwork-flat", "branchwork", "with_branchwork.py", "journal"),
    Arm("deepagents", "deepagents", "with_deepagents.py", "checkpoints"),
    SUBAGENTS,
    Arm("pydantic-ai", "pydantic-ai", "with_pydantic_ai.py", "nothing"),
    Arm("pydantic-ai-dbos", "pydantic-ai-dbos", "with_pydantic_ai_dbos.py", "steps"),
    Arm("openai-agents", "openai-agents", "with_openai_agents.py", "session"),
    Arm("smolagents", "smolagents", "with_smolagents.py", "nothing"),
]
