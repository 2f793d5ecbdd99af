"""How a setting is declared. Its flag, its variables, its help, trust and storage all follow from that one place."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from pydantic import Field
from pydantic.fields import FieldInfo


class Section(StrEnum):
    """The sections of the help, in order."""

    MODEL = "Model"
    BUDGETS = "Budgets"
    PLAN = "Plan and attempts"
    VERIFICATION = "Verification"
    PERSON = "Your part"
    SAFETY = "Safety"
    WEB = "Web tools"
    EXTENSIONS = "Extensions"
    CLUSTER = "Cluster"


@dataclass(frozen=True)
class Declared:
    """What a setting has besides a type, a default and a description. Each default here is the safe choice."""

    section: Section | None
    """Where its flag is listed. With none, it gets no flag."""
    metavar: str = ""
    flag: str = ""
    """Where that is not its name: a flag that is given once for each item is singular."""
    variables: tuple[str, ...] = ()
    """Those besides BRANCHWORK_<NAME>, weakest first."""
    untrusted: Literal["ignore", "set", "lower", "add"] = "ignore"
    """What a workspace's file may do with it when it is not trusted. With `add`, every source adds to the list."""
    unset_means: float | None = None
    """The limit that holds while a setting that can be lowered is None."""
    strictest: Any = None
    """A value that an untrusted file may always give."""
    guard: bool = False
    """To pass over a value would make a run less safe. That goes without saying for whatever can be tightened."""
    stored: Literal["whole", "never", "url", "command", "table"] = "whole"
    """How a run keeps it. A URL, a command and each entry of a table are kept without their secrets."""
    names_code: bool = False
    """It names files that are run or sent to a model, so a change to one in the workspace needs trust."""
    settle: Callable[[Any, Path], Any] | None = None
    """Checks what a type cannot, and makes paths absolute from a folder. A ValueError's text follows the name."""

    @property
    def is_guard(self) -> bool:
        return self.guard or self.strictest is not None or self.untrusted in ("lower", "add")


def setting(default: Any, description: str, section: Section | None, **more: Any) -> Any:
    """A field that is a setting. `more` takes the fields of `Declared`, and pydantic's bounds, such as `ge`."""
    own = {name: more.pop(name) for name in list(more) if name in Declared.__dataclass_fields__}
    bounds = {"ge", "gt", "le", "min_length", "max_length", "allow_inf_nan"}
    if unknown := more.keys() - bounds:
        raise TypeError(f"a setting has no {min(unknown)}")
    field: Any = Field(default, description=description, **more)
    field.metadata.append(Declared(section, **own))
    return field


def declared(field: FieldInfo) -> Declared:
    return next(each for each in field.metadata if isinstance(each, Declared))
