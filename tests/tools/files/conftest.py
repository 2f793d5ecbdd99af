import asyncio

import pytest

from branchwork.tools.files import file_tools
from branchwork.workspace.files.folder import Folder


@pytest.fixture
def space(workspace, tmp_path):
    return Folder(workspace, tmp_path / "journal")


@pytest.fixture
def call(space):
    """Call a file tool as the executor does."""
    tools = {tool.name: tool for tool in file_tools(space)}
    return lambda name, **arguments: asyncio.run(tools[name].run(arguments)).output
