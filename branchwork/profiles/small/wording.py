"""A goal's sentences, and which subtask each belongs to."""

import re

from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.tree import Tree

# The stop after a list item's number ends nothing.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!^\d\.)(?<!^\d\d\.)\s+|(?<=[。！？])|\n+", re.MULTILINE)
_INDENT = re.compile(r"^[ \t]+(?=\d+\. )", re.MULTILINE)
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")


def sentences(text: str) -> list[str]:
    return [part for part in _SENTENCE_END.split(_INDENT.sub("", text)) if part.strip()]


def words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def own_share(tree: Tree, task: Subtask) -> str:
    """The user's goal without the sentences that plainly went into a neighbouring subtask."""
    path = [task, *tree.ancestors(task)[:-1]]
    own = words(" ".join(level.goal for level in path))
    others = [
        words(sibling.goal)
        for level in path
        for sibling in tree.siblings(level)[:20]
        if sibling is not level and not sibling.deleted
    ]

    def elsewhere(said: set[str]) -> bool:
        return any(len(said & other) > max(len(said & own), 0.6 * len(said)) for other in others)

    lines = [sentences(line) for line in tree.root.goal.split("\n")]
    kept = [[part for part in line if not elsewhere(words(part))] for line in lines]
    return tree.root.goal if kept == lines else "\n".join(" ".join(line) for line in kept if line)
