"""The parts that briefings share. Each has a fixed bound, whatever the run's length."""

import re
from collections.abc import Collection, Iterable
from typing import Any, TypedDict

from pydantic import ConfigDict

from branchwork.agents.briefing import instructions, outline, preface
from branchwork.agents.briefing.notes import assumed, learned
from branchwork.agents.context import AgentContext, PromptBudget, RunContext
from branchwork.config.settings import Settings
from branchwork.data_structure.base import Record
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip, fair_share, one_line
from branchwork.data_structure.tree import Tree
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.files.previews import file_names, previews, short_files
from branchwork.workspace.files.tree_map import MOST_MAPPED, tree_map

NO_CHANGE = "(No file was changed.)"

_SHORTEST_DIFF = 300


class Briefing(Record):
    """What an agent is told when its conversation begins. Its fields are the placeholders of its templates.

    It is stored, so a new field needs a default. What a profile adds is kept when another model takes over.
    """

    model_config = ConfigDict(extra="allow", serialize_by_alias=True)

    goal: str
    task: str
    notes: str = ""
    files: str = ""
    environment: str = ""
    instructions: str = ""
    learned: str = ""
    assumptions: str = ""

    @classmethod
    def placeholders(cls) -> frozenset[str]:
        return frozenset({"mode", *(field.alias or name for name, field in cls.model_fields.items())})


class Common(TypedDict):
    goal: str
    task: str
    notes: str
    files: str
    environment: str
    instructions: str
    learned: str
    assumptions: str


def common(context: AgentContext) -> Common:
    state, task, budget = context.state, context.task, context.budget
    return Common(
        goal=state.tree.root.goal,
        task=task.goal,
        notes=notes(state, task, budget),
        files=_files(context.workspace.folder, budget),
        environment=environment(context),
        instructions=instructions.standing(context.log, budget.instructions),
        learned=learned(context),
        assumptions=assumed(context),
    )


def _files(folder: Folder, budget: PromptBudget) -> str:
    if budget.tree_map and len(paths := folder.files(MOST_MAPPED)) > budget.listed_files:
        return tree_map(paths, budget.tree_map)
    return clip(folder.listing(budget.listed_files), 100 * budget.listed_files)


def named_files(context: AgentContext) -> str:
    """The short files that the subtask names. If it names none that exists, those of the nearest level that does."""
    tree, task, folder = context.tree, context.task, context.workspace.folder
    path = {each.id: each for each in (task, *tree.ancestors(task))}
    for level in path.values():
        names = [name for name in file_names([level.goal, *level.files])[:30] if folder.preview(name, 1) is not None]
        if level is not task:  # What another subtask names is that one's share of the work.
            others = [each.goal for each in tree.children(level) if each.id not in path] if names else []
            names = [name for name in names if not any(name in goal for goal in others)]
        if names:
            return short_files(folder, names, context.budget.evidence)
    return ""


def notes(state: RunState, task: Subtask, budget: PromptBudget) -> str:
    """What the user has given beside the goal, and has said since."""
    path = (*reversed(state.tree.ancestors(task)), task)
    own = [each.note for each in path if each.note]
    below = [f"For subtask {each.id}: {each.note}" for each in state.tree.walk(task) if each.note and each is not task]
    return after_preface(state, [*state.answers, *state.steering, *own, *below], budget)


def after_preface(state: RunState, said: Iterable[str], budget: PromptBudget) -> str:
    lines = clip("\n".join(filter(None, said)), budget.notes)
    return "\n".join(filter(None, [preface.words(state.start, budget.preface), lines]))


def rules(context: RunContext) -> str:
    settings = context.settings
    offline = context.workspace.sandbox.confines and not (settings.allow_net or settings.allow_domains)
    text = f"A command has {settings.command_timeout:g} seconds{' and no network' if offline else ''}."
    return f"{text} {fixed_files(settings)}".strip()


def fixed_files(settings: Settings) -> str:
    fixed = [
        *settings.protect,
        *(f"the files now in {path} (new ones may be added)" for path in settings.protect_existing),
    ]
    return f"These must not change: {one_line(', '.join(fixed), 300)}" if fixed else ""


def environment(context: RunContext) -> str:
    """What commands find, so that no step is spent on looking, and no check needs what is not there."""
    sandbox, passed = context.workspace.sandbox, context.settings.pass_env
    programs, packages = sandbox.toolchain.installed()
    parts = {
        "Commands can reach": [sandbox.network],
        "They can write to": ["the workspace", "$TMPDIR"] if sandbox.confines else [],
        "Programs include": ["python", *programs],
        "Python packages include": packages,
        "Variables that the user set": passed,
    }
    return " ".join(f"{label}: {one_line(', '.join(names), 400)}." for label, names in parts.items() if names)


def bullets(milestones: Iterable[Milestone]) -> str:
    return "\n".join(f"- {clip(milestone.describe(), 1_000)}" for milestone in milestones)


def rejected(task: Subtask, limit: int) -> str:
    """The result or answer that was submitted and did not pass."""
    return clip(task.result, limit) if task.failure else ""


async def diff(context: RunContext, task: Subtask, limit: int, first: Collection[str] = ()) -> str:
    """What has changed since the task began. Each file gets a fair share, and those named `first` lead."""
    whole = await context.workspace.diff_since(context.state.started_from(task))
    hidden = tuple(f"diff --git a/{path}{end}" for path in context.state.start.hidden for end in " /")
    parts = re.split(r"^(?=diff --git )", whole or "", flags=re.MULTILINE)
    parts = [part for part in parts if part and not part.startswith(hidden)]
    if not parts:
        return "" if whole is None else NO_CHANGE
    parts.sort(key=lambda part: not any(part.startswith(f"diff --git a/{path} ") for path in first))
    shown = parts[: limit // _SHORTEST_DIFF]
    share = fair_share(map(len, shown), limit)
    more = f"[{len(parts) - len(shown)} more files differ]" if len(shown) < len(parts) else ""
    return "".join([*(clip(part, share, "; read the file") for part in shown), more]).strip()


def files_made(folder: Folder, tree: Tree) -> str:
    """The start of the files that finished subtasks were to write, newest first."""
    done = [each for each in reversed(list(tree.walk())) if each.status == "done"]
    return previews(folder, [path for each in done for path in each.files])


def final_results(context: AgentContext, recall: bool = False) -> str:
    """The bound grows to hold a few long results, but not with the number of results."""
    done, budget = outline.submissions(context.tree, context.task), context.budget
    longest = sum(sorted(len(each.result) for each in done)[-3:])
    limit = max(budget.final_results, min(longest * 3 // 2, PromptBudget.final_results * budget.scale))
    return outline.results(done, limit, recall, budget.whole_results)


def earlier_results(context: AgentContext, recall: bool) -> str:
    budget = context.budget
    return outline.results(relied_on(context.tree, context.task), budget.results, recall, budget.whole_results)


def relied_on(tree: Tree, task: Subtask) -> list[Subtask]:
    """The finished work that it and its ancestors depend on, and its own finished children, oldest first."""
    levels = reversed([task, *tree.ancestors(task)])
    needed = [each for level in levels for each in tree.builds_on(level) if each.status == "done"]
    return needed + _completed(tree, task)


def values_for(tree: Tree, task: Subtask) -> dict[str, Any]:
    """The results that it relies on, whole and by name. The nearest of a name wins."""
    return {each.name: each.value for each in relied_on(tree, task)}


def _completed(tree: Tree, task: Subtask) -> list[Subtask]:
    """The topmost done subtasks under it. A child that was dropped halfway can still hold some."""
    return [
        done
        for child in tree.children(task)
        for done in ([child] if child.status == "done" else _completed(tree, child))
    ]
