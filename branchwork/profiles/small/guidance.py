"""What a small executor is told in place of the usual briefing: only its own share, and in which form to reply."""

from collections.abc import Collection

from branchwork.agents.executor import WorkBriefing
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip
from branchwork.data_structure.tree import Tree
from branchwork.profiles.small import starts, wording
from branchwork.profiles.small.named_files import programs, shares, to_make
from branchwork.profiles.small.starts import Start
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.files.previews import file_names, previews

_SHOWN = 2 * starts.LONGEST_REWRITE


class GuidedBriefing(WorkBriefing):
    """`tries` are taken in turn, one for each reply.

    `drafts` are the new files that each try must write whole.
    """

    tries: list[Start] = []
    to_mend: int = 0
    drafts: list[str] = []


def guided(told: WorkBriefing, tree: Tree, task: Subtask, folder: Folder, made: Collection[str]) -> WorkBriefing:
    """`made` are the files that the run has created so far."""
    checked = tree.root.work_checks or any(milestone.by_code for milestone in task.own_pinned)
    if not checked and not file_names([tree.root.goal, task.goal, *task.files]):
        return told.model_copy(update={"form": "words"})
    words = _own_words(tree, task)
    done = {name for other in tree.walk() if other.status == "done" for name in other.files}
    new = to_make(folder, words, made)
    outputs = list(dict.fromkeys(task.files)) or [name for name in new if name not in done]
    # What another subtask has finished may be written anew only to repair it.
    new = [name for name in new if name not in done or any(each.failure for each in tree.ancestors(task))]
    code = [name for name in outputs if name.endswith(".py") and name in new]
    # A program may be named only to be read or run. A check, or a milestone that names it, says that it is to change.
    named = [] if set(outputs) & set(new) else programs(folder, " ".join([words, *task.files]))
    mended = named if checked or set(named) & set(task.files) else []
    others = [name for name in outputs if name not in code and name not in mended]
    choices = _inputs(folder, tree.root.goal, words, [*outputs, *(name for name in made if name not in done)], made)
    inputs = list(dict.fromkeys(name for each in choices for name in each))

    tries = starts.for_mending(folder, mended) + [each for name in code for each in starts.for_new_code(name, words)]
    if others:
        tries += starts.for_script(folder, choices, others, wording.sentences(words)[-6:])
    if not tries:
        return told
    shown = previews(folder, file_names([words, *mended]) if mended else inputs if others else [], _SHOWN, rows=200)
    return GuidedBriefing(
        **told.model_dump(exclude={"form", "task", "previews"}),
        form="script" if others else "file",
        task="\n".join([words, *_demands(task)]),
        previews=shown,
        tries=tries,
        to_mend=len(mended),
        drafts=[] if code or mended else [name for name in others if name in to_make(folder, words)],
    )


def _own_words(tree: Tree, task: Subtask) -> str:
    """A small planner's rewording loses details, so the user's own sentences stand in for it where they plainly can."""
    goal, own = tree.root.goal, wording.words(task.goal)
    if task.goal == goal or task.verbatim:
        return task.goal
    planned = {name for each in tree.walk() for name in each.files}
    share = shares(goal, planned).get(tuple(task.files))
    if share and len(own & wording.words(goal)) >= 0.6 * len(own):
        return share
    return " ".join(dict.fromkeys(wording.sentences(f"{share or wording.own_share(tree, task)}\n{task.goal}")))


def _demands(task: Subtask) -> list[str]:
    """What a person has asked of it, beyond that a file is there or a command passes."""
    telling = [each for each in task.pinned if each.contains is not None or not each.by_code]
    return [clip(text, 500) for text in (*(f"Needed: {each.describe()}" for each in telling), task.criticism) if text]


def _inputs(folder: Folder, goal: str, words: str, unwanted: Collection[str], made: Collection[str]) -> list[list[str]]:
    """Two guesses, which are the same where its words name the data. Given both at once, it would use both.

    Otherwise one has the last data that the run made, and the other the user's own.
    """

    def there(text: str, code: bool) -> list[str]:
        names = [name for name in file_names([text])[:30] if name not in unwanted and name.endswith(".py") == code]
        return [name for name in names if folder.preview(name, 1) is not None]

    programs = there(words, True) or [name for name in there(goal, True) if name in made]
    guesses = there(goal, False)[-1:], [name for name in there(goal, False) if name not in made][-2:]
    return [[*programs, *(there(words, False) or guess)] for guess in guesses]
