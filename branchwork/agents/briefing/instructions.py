"""The project's own instructions, as agents are told them: the top file always, others where they apply."""

import re
from collections.abc import Iterable, Iterator, Sequence

from branchwork.data_structure.inputs import Instructions, scope_of
from branchwork.data_structure.messages import Message
from branchwork.data_structure.text import clip, fair_share, one_line
from branchwork.journal.log import Log

_LEAD = "The project's instructions, which hold unless the user says otherwise."
_NAMING_PLACES = ("path", "glob", "command", "code")


def standing(log: Log, limit: int) -> str:
    """The files at the top of the workspace and above it, and a line for each skill."""
    given = log.state.start.instructions
    if not limit:
        return ""
    parts: list[str] = []
    top = {path: text for path, text in given.files.items() if not scope_of(path)}
    most = fair_share(map(len, top.values()), limit)
    for path, text in top.items():
        lead = "These hold too, and win where they differ." if parts else _LEAD
        parts += [f"{lead} {path}:", _cut(path, text, most)]
        if len(text) > most:
            log.warn(f"{path} is over {most:,} characters, so prompts hold only its start and its end")
    if given.skills:
        share = max(60, limit // 4 // len(given.skills))
        parts.append("The project's skills. Before work that one describes, read it: recall takes its path as the id.")
        parts += (f"- {path}: {one_line(skill.description, share)}" for path, skill in given.skills.items())
    return "\n".join(parts)


def nested(given: Instructions, subjects: Iterable[str], messages: Iterable[Message], limit: int) -> dict[str, str]:
    """What to say of each folder that the subjects or the calls name. Once `limit` is used, a file is only named."""
    waiting = {scope_of(path): path for path in given.files if scope_of(path)} if limit else {}
    told = {}
    for text in (*subjects, *map(_places, messages)) if waiting else ():
        for folder in list(_named(waiting, text)):
            path = waiting.pop(folder)
            told[folder] = (
                f"For files under {folder}/, the project adds {path}:\n{_cut(path, given.files[path], limit)}"
            )
            limit = max(0, limit - len(told[folder]))
    return told


def where_named(told: dict[str, str], messages: Sequence[Message], elsewhere: Iterable[str]) -> list[Message]:
    """The messages, with each of `told` after the first call that names its folder.

    One that is named `elsewhere`, or only in a step that is left out by now, comes before them all.
    """
    first: dict[str, int] = {}
    for place, message in enumerate(messages if told else ()):
        # Nothing may come between a call and its result.
        first = dict.fromkeys(_named(told, _places(message)), place + 1 + len(message.calls)) | first
    first |= dict.fromkeys(_named(told, "\n".join(elsewhere)), 0)
    result = list(messages)
    for folder in sorted(told, key=lambda folder: first.get(folder, 0))[::-1]:
        result.insert(first.get(folder, 0), Message(role="user", content=told[folder]))
    return result


def _cut(path: str, text: str, limit: int) -> str:
    return clip(text, limit, f"; recall id {path} reads them")


def _places(message: Message) -> str:
    return "\n".join(str(call.arguments.get(name, "")) for call in message.calls for name in _NAMING_PLACES)


def _named(folders: Iterable[str], text: str) -> Iterator[str]:
    """A path may be absolute, or relative to a `cd`, so a folder counts wherever it stands in one."""
    return (each for each in folders if each in text and re.search(rf"(?<![\w.-]){re.escape(each)}(?![\w-])", text))
