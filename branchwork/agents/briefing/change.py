"""The change that an evaluator is to test, and what it is measured by. A file's diff is shown whole or not at all."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from branchwork.checks.slices import is_program
from branchwork.data_structure.findings import Examination, Slice
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import clip, one_line
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.files.previews import file_names
from branchwork.workspace.history.diff import FileDiff

_MOST_FILES = 150
_DOCUMENTS = (".md", ".markdown", ".rst", ".txt", ".adoc")


def diffstat(changes: Mapping[str, FileDiff]) -> str:
    lines = [f"{path} ({each.kind}, {len(each.lines)} lines)" for path, each in changes.items()]
    more = [f"and {len(lines) - _MOST_FILES} more files"] if len(lines) > _MOST_FILES else []
    return "\n".join([*lines[:_MOST_FILES], *more])


def diffs_of(parts: Slice, changes: Mapping[str, FileDiff], budget: int, first: Collection[str]) -> str:
    """The files named `first` lead, and then programs."""
    shown, unshown = [], []
    for part in sorted(parts, key=lambda part: (part.path not in first, not is_program(part.path))):
        if change := changes.get(part.path):
            if change.whole and len(change.text) <= budget and not (part.first and change.kind == "created"):
                shown.append(change.text)
                budget -= len(change.text)
            elif change.kind != "deleted":
                unshown.append(str(part))
    more = f"[Not shown, so read them: {one_line('; '.join(unshown), 3_000)}]" if unshown else ""
    return "".join([*dict.fromkeys(shown), more]).strip()


def documents(folder: Folder, texts: Sequence[str], written: Collection[str], budget: int) -> dict[str, str]:
    """Those that the texts name, by name, in that order. One that does not fit whole is left to be read."""
    found = {}
    for name in file_names(texts)[:30]:
        is_source = name.lower().endswith(_DOCUMENTS) and name not in written
        if is_source and (whole := folder.preview(name, budget)) and not whole.endswith("\n..."):
            found[name] = f"{name} holds:\n{whole.rstrip()}"
            budget -= len(whole)
    return found


def data_files(texts: Sequence[str]) -> list[str]:
    return [name for name in file_names(texts) if not name.lower().endswith(_DOCUMENTS[:3])]


def covered(examined: Iterable[Examination], budget: int) -> str:
    lines = []
    for each in examined:
        who = "The goal" if each.task == ROOT else f"Subtask {each.task}"
        files = f" ({one_line('; '.join(map(str, each.parts)), 200)})" if each.parts else ""
        left = f" Not examined: {one_line(each.not_examined, 400)}" if each.not_examined else ""
        lines.append(f"- {who}{files}: {one_line('; '.join(each.points), 1_200)}.{left}")
    return clip("\n".join(lines), budget)
