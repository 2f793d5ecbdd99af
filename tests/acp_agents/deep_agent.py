"""deepagents-acp, set up as its users do: `python deep_agent.py`. It runs in .venv-agents."""

import asyncio

from acp import run_agent
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from deepagents_acp.server import AgentServerACP
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import MemorySaver


def build(session):
    return create_deep_agent(
        model=ChatOpenAI(model="scripted", api_key="unused"),
        backend=FilesystemBackend(root_dir=session.cwd, virtual_mode=True),
        checkpointer=MemorySaver(),
        interrupt_on={"write_file": True},
    )


if __name__ == "__main__":
    asyncio.run(run_agent(AgentServerACP(agent=build)))
