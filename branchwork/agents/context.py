"""What an agent is given for one step."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from branchwork.acp_client.idle import IdleAgents
from branchwork.agents.ability import Ability
from branchwork.agents.scratch import ScratchCopies
from branchwork.checks.checker import Checker
from branchwork.config.settings import Settings
from branchwork.data_structure.conversation import Conversation, Stage
from branchwork.data_structure.edit_rules import Rules
from branchwork.data_structure.edits import Author
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.messages import CallMode, Function, Usage
from branchwork.data_structure.questions import AskPerson
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.tree import Tree
from branchwork.journal.log import Log
from branchwork.models.base import Model
from branchwork.tools.base import Tool
from branchwork.workspace.workspace import Workspace

Events = Sequence[ev.Event]

_WEB_TOOLS = ("wikipedia", "web_search", "fetch_url")


@dataclass(frozen=True)
class PromptBudget:
    """How much a model is shown, in characters, and how long it may work. Its profile sets this from its window."""

    output: int
    """Of a tool's result."""
    page: int
    """Of a file, or of a search's matches, in one result."""
    scale: int
    """How many times the usual bound a single long text may take, such as a document that is to be judged."""
    steps: int
    """Replies in an attempt, and looks by a planner or the evaluator."""
    instructions: int
    """Of the project's top instruction files, and again of the nested ones together."""
    preface: int
    """Of the runs that this one follows up, and again of attached documents."""
    results: int = 2_000
    """Of earlier subtasks' results, shared among them."""
    whole_results: int = 0
    """Beyond that, to show the newest few uncut."""
    final_results: int = 12_000
    """Of all results, for the final answer."""
    evidence: int = 3_000
    notes: int = 3_000
    listed_files: int = 15
    tree_map: int = 0
    """Of the map that takes the listing's place where there are more files. With 0, the listing is cut."""
    learned: int = 0
    """Of the agents' notes, and again of their assumptions. With 0 it sees neither, and condenses nothing."""
    recap_tokens: int = 500
    """Of the note that stands in for the steps that no longer fit."""


@dataclass(frozen=True)
class RunContext:
    """What all agents of a run share. `models` are by ability, and `specialists` are the abilities that plugins add."""

    log: Log
    settings: Settings
    workspace: Workspace
    checker: Checker
    all_tools: Mapping[str, Tool]
    functions: Mapping[str, Function]
    specialists: Mapping[str, str]
    models: Mapping[str, Model]
    reserve: Callable[[Model, int], AbstractContextManager[None]]
    """Holds a request's tokens against the budget while it is out."""
    afford: Callable[[Usage], None]
    """Raises Pause if usage that is not on record yet passes a budget."""
    ask_person: AskPerson
    answer_type: Any
    copies: ScratchCopies
    idle_agents: IdleAgents
    on_text: Callable[[str, str], None]
    on_output: Callable[[str, str], None]
    workspace_of: Callable[[Subtask], Workspace]
    interrupted: asyncio.Event
    """It is set once the run is stopping, and ends every wait for a retry."""

    @property
    def state(self) -> RunState:
        return self.log.state

    @property
    def tree(self) -> Tree:
        return self.log.state.tree

    @property
    def limits(self) -> Limits:
        return self.log.state.limits

    @property
    def assignable(self) -> set[str]:
        """The abilities that a subtask may ask for."""
        return {*self.specialists, Ability.TASK_EXECUTION.value}

    def rules(self, author: Author, interrupt: bool) -> Rules:
        """For an edit of the plan."""
        return Rules(author, self.limits, self.assignable, interrupt, self.checker.kinds)

    def looks_up(self, names: Iterable[str]) -> bool:
        """Whether any of these tools does what a script cannot, such as reaching the web or the user's own code."""
        tools = self.all_tools
        return any(name in _WEB_TOOLS or tools[name].source != "built-in" for name in names if name in tools)


@dataclass(frozen=True)
class AgentContext(RunContext):
    """An agent keeps no state, so all that it needs for a step is here. `tools` and `own_functions` are its own."""

    task: Subtask
    stage: Stage
    ability: str
    conversation_id: str
    reason: ev.RefineReason
    model: Model
    budget: PromptBudget
    tools: Mapping[str, Tool] = field(default_factory=dict)
    own_functions: Mapping[str, Function] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """Where the subtask's files are, for a plugin's handlers."""
        return self.workspace.folder.root

    @property
    def mode(self) -> CallMode:
        return self.model.mode(self.stage == "execute")

    @property
    def window(self) -> int:
        return window_of(self.model, self.settings)

    @property
    def begun(self) -> bool:
        return self.state.conversation_of(self.task, self.conversation_id) is not None

    @property
    def conversation(self) -> Conversation:
        if conversation := self.state.conversation_of(self.task, self.conversation_id):
            return conversation
        raise LookupError(f"the conversation {self.conversation_id} of subtask {self.task.id} has not begun")

    @property
    def looks(self) -> int:
        """The replies that only used tools, or functions that a plugin brought."""
        names, turns = {*self.tools, *self.own_functions}, self.conversation.turns
        return sum(all(call.name in names for call in turn.message.calls) for turn in turns if turn.message.calls)

    @property
    def tries(self) -> int:
        """The replies, apart from as many looks as the budget allows."""
        return len(self.conversation.turns) - min(self.looks, self.budget.steps)


def window_of(model: Model, settings: Settings) -> int:
    """In tokens."""
    return min(model.context_window, settings.context_window or model.context_window)
