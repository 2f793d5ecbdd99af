"""The review's commands that change one subtask, and the short prompts that they need."""

import re

from pydantic import ValidationError

from branchwork.cli.person.keyboard import read_line, say
from branchwork.cli.person.plan_view import INDENT, line, live, walk
from branchwork.data_structure.edits import Add, Delete, Edit, EditError, Modify, Move, Split
from branchwork.data_structure.plan import MAX_MILESTONES, MAX_NAME, Milestone, SubtaskSpec
from branchwork.data_structure.result import Result, TaskResult
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.validation import explain
from branchwork.report.wording import details, title

# The whole line must match, so "add 2 more tests" is not a command.
COMMAND = re.compile(
    r"(?P<verb>split|add|modify|delete|move)(?:\s+(?P<id>[0-9]+(?:\.[0-9]+)*)(?:\s+(?:to\s+)?(?P<position>-?[0-9]{1,9}))?)?",
    re.IGNORECASE | re.ASCII,
)
_CHECK = re.compile(r"run:\s*(?P<run>.+)|file:\s*(?P<file>.+?)(?:,?\s+contains:\s*(?P<contains>.+))?", re.IGNORECASE)
_MILESTONE_HELP = "Milestones, one a line: plain words, `run: COMMAND`, or `file: PATH [contains: TEXT]`."


async def direct_edit(command: re.Match[str], run: Result) -> Edit | None:
    """None if the person changes nothing after all. Raises EditError for a command that cannot work."""
    verb, target = command["verb"].lower(), command["id"]
    if target is None or (verb == "move") != (command["position"] is not None):
        raise EditError("write move ID POSITION, such as move 3 1" if verb == "move" else f"write {verb} ID")
    task = None if target == ROOT and verb in ("split", "add") else _find(run, target, verb)
    try:
        if task and verb == "delete":
            return Delete(target=target)
        if task and verb == "move":
            return _move(run, task, int(command["position"]))
        if task and verb == "modify":
            return await _modify(task)
        subtasks = await _subtasks(several=verb == "split")
    except ValidationError as error:
        raise EditError(explain(error)) from error
    kind = Add if task and verb == "add" else Split
    return kind(target=target, subtasks=subtasks) if subtasks else None


def _find(run: Result, target: str, verb: str) -> TaskResult:
    """What the run would refuse anyway is refused here, before the person has typed a whole subtask."""
    if target == ROOT:
        raise EditError("0 is the goal, which cannot change; `add 0` puts a subtask at the end of the plan")
    task = next((task for task in walk(run.tasks) if task.id == target), None)
    if task is None:
        raise EditError(f"there is no subtask {target}; `show` lists them")
    if task.status == "done" and verb != "add":
        raise EditError(f"{target} is done, and finished work is never edited; `add {target}` puts a subtask after it")
    return task


def _move(run: Result, task: TaskResult, position: int) -> Move:
    """The person counts the siblings that are shown; the run also counts those that were deleted."""
    parent = task.id.rpartition(".")[0]
    siblings = next((each.subtasks for each in walk(run.tasks) if each.id == parent), run.tasks)
    shown = live(siblings)
    if not 1 <= position <= len(shown):
        raise EditError(f"{task.id} can move to a position from 1 to {len(shown)}")
    return Move(target=task.id, position=[each.id for each in siblings].index(shown[position - 1].id) + 1)


async def _modify(task: TaskResult) -> Modify | None:
    say(line("", title(task), "bold"))
    for text in details(task):
        say(line(INDENT, text))
    name = await _name("name (Enter keeps it): ")
    goal = await read_line("goal (Enter keeps it): ")
    say(f"{_MILESTONE_HELP} They replace the old ones; Enter keeps those, and `none` drops them.", "dim")
    milestones = await _milestones()
    if not name and not goal and milestones is None:
        return None
    return Modify(target=task.id, name=name or None, goal=goal or None, milestones=milestones)


async def _subtasks(several: bool) -> tuple[SubtaskSpec, ...]:
    subtasks: list[SubtaskSpec] = []
    while name := await _name(f"name (Enter {'ends the list' if subtasks else 'cancels'}): "):
        goal = await read_line("goal (Enter repeats the name): ")
        if not subtasks:
            say(_MILESTONE_HELP, "dim")
        subtasks.append(SubtaskSpec(name=name, goal=goal or name, milestones=await _milestones() or ()))
        if not several:
            break
    return tuple(subtasks)


async def _name(prompt: str) -> str:
    while len(name := await read_line(prompt)) > MAX_NAME:
        say(f"A name has at most {MAX_NAME} characters; the details go in the goal.", "red")
    return name


async def _milestones() -> tuple[Milestone, ...] | None:
    milestones: list[Milestone] = []
    while len(milestones) < MAX_MILESTONES and (text := await read_line("milestone (Enter ends the list): ")):
        if text.casefold() == "none" and not milestones:
            return ()
        check = _CHECK.fullmatch(text)
        milestones.append(Milestone.model_validate(check.groupdict() if check else text))
    return tuple(milestones) or None
