"""The run's notes and assumptions: how an agent adds to them, and what later ones are shown."""

import re
from collections.abc import Iterable, Sequence

from branchwork.agents.context import AgentContext, Events
from branchwork.data_structure.notes import LONGEST_ASSUMPTION, LONGEST_NOTE, assumption_lines
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import clip, fair_share, one_line

NOTES, ASSUMPTIONS = "notes", "assumptions"
"""The names of the arguments, and their ids for `recall`."""

_SHORTEST_NOTE = 200
_ROOM_FOR_CUT = 70
# Each tag begins a line, and a block ends one, so that a mention of such an element in a sentence is left alone.
_BLOCK = re.compile(rf"^<({NOTES}|{ASSUMPTIONS})>((?:(?!\n<\1>).)*?)</\1>[ \t\r]*$", re.MULTILINE | re.DOTALL)
_BULLET = re.compile(r"^\s*(?:[-*]|\d+[.)])\s+")


def noted(task: str, notes: str, assumptions: Iterable[str], replaces: bool = False) -> Events:
    texts = tuple(one_line(each, LONGEST_ASSUMPTION) for each in assumptions if each.strip())
    notes = clip(notes.strip(), LONGEST_NOTE)
    return [ev.Noted(task=task, notes=notes, assumptions=texts, replaces=replaces)] if notes or texts else []


def noted_in_words(task: str, words: str) -> tuple[str, Events]:
    """For an agent that calls no function of ours: its words without the tagged blocks, and what those say."""
    blocks = _BLOCK.findall(words)
    notes = "\n".join(text for tag, text in blocks if tag == NOTES)
    lines = (line for tag, text in blocks if tag == ASSUMPTIONS for line in text.splitlines())
    rest = _BLOCK.sub("", words).strip() if blocks else words
    return rest, noted(task, notes, (_BULLET.sub("", line) for line in lines))


def whole_notes(state: RunState) -> dict[str, str]:
    """By id, with nothing cut or condensed."""
    return {NOTES: "\n".join(state.notebook.notes), ASSUMPTIONS: assumption_lines(state.assumptions.values())}


def learned(context: AgentContext) -> str:
    """Until they are condensed, too many are each cut. Of far too many, the first and the newest stay."""
    notes, limit = context.state.notebook.current, context.budget.learned
    if not limit:
        return ""
    if sum(map(len, notes)) <= limit:
        return "\n".join(notes)
    first = clip(notes[0], max(limit // 2, limit - sum(map(len, notes[1:]))))
    room = limit - len(first)
    newest = notes[1:][-max(1, room // (_SHORTEST_NOTE + _ROOM_FOR_CUT)) :]
    share = max(_SHORTEST_NOTE, fair_share(map(len, newest), room) - _ROOM_FOR_CUT)
    rest = f"(Some are cut or left out; recall id {NOTES} reads them all.)"
    return "\n".join([first, *(clip(each, share) for each in newest), rest])


def assumed(context: AgentContext) -> str:
    """Of too many, those stay that the user has settled, then the subtask's own and its planners', then the newest."""
    state, task, room = context.state, context.task, context.budget.learned
    if not room:
        return ""
    path = {each.id for each in (task, *state.tree.ancestors(task))}
    ranked = list(reversed(state.assumptions.values()))
    ranked.sort(
        key=lambda each: (not each.correction, each.status == "assumed", each.task != task.id, each.task not in path),
    )
    unchosen = [f"- {text}" for each in state.rivals_notes if each.worker == task.worker for text in each.assumptions]
    lines = [*unchosen, *(each.line() for each in state.assumptions.values())]
    shown = _fitting([*unchosen, *(each.line() for each in ranked)], room)
    kept = [each for each in lines if each in shown]
    left = len(lines) - len(kept)
    return "\n".join([*kept, *([f"({left} more; recall id {ASSUMPTIONS} reads them all.)"] if left else [])])


def _fitting(lines: Sequence[str], room: int) -> set[str]:
    shown = set()
    for line in lines:
        if len(line) < room:
            shown.add(line)
            room -= len(line) + 1
    return shown
