"""Noticing that repairs are getting nowhere."""

import re
from dataclasses import dataclass, field

from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.tree import Tree

_SAME_FAILURE = 2
_FRUITLESS = 3
# Durations, addresses and temporary paths differ between two runs of one failure. Counts are kept: they show progress.
_NOISE = re.compile(r"\d+(\.\d+)? ?m?s\b|0x[0-9a-f]+|/tmp/\S+")


@dataclass(slots=True)
class StallDetector:
    """Repairs are counted under the subtask that first failed, so splitting or replacing it starts no new count."""

    failures: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """Those that were repaired and have not been overcome, each after the id of its subtask."""
    fruitless: dict[str, int] = field(default_factory=dict)
    """Repairs since anything that they made was done."""
    gave_up: bool = False
    """Some subtask is stuck, and none has been done since. Another that a person wrote is still repaired."""

    def repairing(self, tree: Tree, task: Subtask) -> None:
        first = first_to_fail(tree, task)
        self.failures.setdefault(first, []).append((task.id, _gist(task)))
        self.fruitless[first] = self.fruitless.get(first, 0) + 1

    def done(self, tree: Tree, task: Subtask) -> None:
        first = first_to_fail(tree, task)
        self.fruitless.pop(first, None)
        if first in self.failures:
            self.failures[first] = [each for each in self.failures[first] if each[0] != task.id]
        self.gave_up = False

    def repeats(self, tree: Tree, task: Subtask) -> int:
        """How many repairs this same failure has had."""
        return [gist for _, gist in self.failures.get(first_to_fail(tree, task), [])].count(_gist(task))

    def stuck(self, tree: Tree, task: Subtask) -> bool:
        return (
            (self.gave_up and bool(task.children or task.mends or not task.verbatim))
            or any(below.stuck for below in tree.walk(task) if not below.deleted)
            or self.repeats(tree, task) >= _SAME_FAILURE
            or self.fruitless.get(first_to_fail(tree, task), 0) >= _FRUITLESS
        )


def first_to_fail(tree: Tree, task: Subtask) -> str:
    return next((each.mends for each in (task, *tree.ancestors(task)) if each.mends), task.id)


def is_mended(tree: Tree, task: Subtask) -> bool:
    """Whether nothing is left of the failure that it stems from. Repairs can add easy steps without end."""
    first = first_to_fail(tree, task)
    return all(each.finished for each in tree.tasks.values() if first in (each.id, each.mends))


def _gist(task: Subtask) -> str:
    """What the checks said, without the milestones' names, which a repair rewords."""
    evidence = sorted({verdict.evidence for verdict in task.verdicts.values() if verdict.outcome == "failed"})
    return _NOISE.sub("", "\n".join(evidence) or task.failure)
