"""The throwaway copies that planners and the evaluator look around in."""

from dataclasses import replace

from branchwork.checks import proof_files
from branchwork.data_structure.conversation import Conversation
from branchwork.data_structure.run.state import RunState
from branchwork.tools.base import Tool
from branchwork.tools.commands import command_tools
from branchwork.tools.files import file_tools
from branchwork.workspace.workspace import Workspace

SHELL_BEFORE = "shell_before"
LOOKING_TOOLS = ("read_file", "list_files", "search_files", "shell", "python", SHELL_BEFORE)

_BEFORE = (
    "As shell, in another copy, of the workspace as it was before the work. "
    "Your own folder is copied there, and nothing is copied back."
)


def workspace_tools(workspace: Workspace) -> list[Tool]:
    return [*file_tools(workspace.folder), *command_tools(workspace.sandbox)]


def shell_before(shell: Tool) -> Tool:
    return replace(shell, function=shell.function.model_copy(update={"name": SHELL_BEFORE, "description": _BEFORE}))


class ScratchCopies:
    """One for each conversation, made at its first call with a side effect. After a crash it is simply made again."""

    def __init__(self, state: RunState) -> None:
        self._state = state
        self._copies: dict[int, Workspace] = {}
        self._earlier: dict[int, Workspace] = {}

    async def bound(self, tool: Tool, conversation: Conversation, workspace: Workspace, needed: bool) -> Tool:
        """The tool as it works in this conversation's copy. One that is not ours cannot be moved there."""
        if tool.source != "built-in" or not (needed or tool.side_effects or conversation.seq in self._copies):
            return tool
        before = tool.name == SHELL_BEFORE
        copy = await (self._as_before if before else self.copy_for)(conversation, workspace)
        return next((each for each in workspace_tools(copy) if each.name == ("shell" if before else tool.name)), tool)

    def copy_of(self, conversation: Conversation) -> Workspace | None:
        return self._copies.get(conversation.seq)

    async def copy_for(self, conversation: Conversation, workspace: Workspace) -> Workspace:
        if conversation.seq not in self._copies:
            copy = self._copies[conversation.seq] = await workspace.copy()
            if own := conversation.briefing.get("folder"):
                proof_files.lay_out(copy.folder.root, self._state.proof_files)
                (copy.folder.root / own).mkdir(exist_ok=True)
        return self._copies[conversation.seq]

    async def _as_before(self, conversation: Conversation, workspace: Workspace) -> Workspace:
        if conversation.seq not in self._earlier:
            copy = self._earlier[conversation.seq] = await workspace.copy()
            await copy.put_back(self._state.started_from(self._state.tree[conversation.task]) or "")
        proof_files.lay_out(self._earlier[conversation.seq].folder.root, self._state.proof_files)
        return self._earlier[conversation.seq]

    def sweep(self, all_of_them: bool = False) -> None:
        """Remove those whose conversation is over."""
        state = self._state
        if self._copies or self._earlier:
            going_on = [each for task in state.tree.workers() for each in task.conversations.values()]
            going_on += [state.refinement.conversation] if state.refinement else []
            for copies in (self._copies, self._earlier):
                for seq in copies.keys() - {each.seq for each in going_on if not all_of_them}:
                    copies.pop(seq).close()
