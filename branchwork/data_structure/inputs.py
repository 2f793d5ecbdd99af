"""What a run is given beside its goal. It is read once, at the start, so nothing that the run writes can change it."""

from typing import Literal

from branchwork.data_structure.base import Record
from branchwork.data_structure.messages import Picture
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.questions import drop_id


class Skill(Record):
    description: str
    text: str


class Instructions(Record):
    """The instruction files, outermost first, and the skills. Both are by their path from the workspace."""

    files: dict[str, str] = {}
    skills: dict[str, Skill] = {}

    def text_of(self, path: str) -> str | None:
        return self.skills[path].text if path in self.skills else self.files.get(path)


def scope_of(path: str) -> str:
    """The folder that an instruction file is about. Claude Code also keeps the top one in `.claude`.

    One above the workspace is about all of it.
    """
    return "" if path == ".claude/CLAUDE.md" or path.startswith("../") else path.rpartition("/")[0]


class Attachment(Record):
    """A document's text, or a picture."""

    text: str = ""
    picture: Picture | None = None


class EarlierRun(Record):
    """A run that this one follows up. `account` is its goal, how it ended and its results, in words."""

    id: str
    account: str
    notes: str = ""
    undone: bool = False


class Inherited(Record):
    """A check from an earlier run: the user's own, the evaluator's proof, or one that no model may see."""

    milestone: Milestone
    kind: Literal["check", "proof", "holdout"]

    @property
    def drop_id(self) -> str:
        added = [self.milestone.check, self.milestone.with_] if self.milestone.check else []
        return drop_id([self.milestone.run, self.milestone.file, self.milestone.contains, *added])


class UnderReview(Record):
    """A change that someone else made since the git `commit`, with their `words`. With `fix`, its faults are mended."""

    commit: str
    words: str = ""
    fix: bool = False
    unseen: str = ""
    """What parts of it are not here to be examined."""
    ignored: tuple[str, ...] = ()
    """Its files that a pattern of what to ignore would keep out of sight."""
