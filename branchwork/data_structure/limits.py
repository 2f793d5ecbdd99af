"""The limits of a run. They are part of its state, since what comes next depends on them."""

from typing import Literal

from branchwork.data_structure.base import Record
from branchwork.data_structure.setting import Section, setting

DEEPEST = 12
MOST_SUBTASKS = 5_000
_USUAL_REPAIRS = 3
_USUAL_WIDTH = 50
USUAL_COST = 100.0
# With no cache, 100 requests that fill 80% of the largest window are 16 million tokens. This fits two such attempts,
# and as much again for their evaluators and fixes.
ALLOWANCE = 64_000_000


class Limits(Record):
    """Each field is also a setting and a flag of the same name."""

    max_tokens: int | None = setting(
        None,
        "Pause before the run passes this many uncached tokens; by default, 64 million with no subtask done.",
        Section.BUDGETS,
        untrusted="lower",
        unset_means=ALLOWANCE,
        ge=1,
    )
    max_cost: float | None = setting(
        None,
        "Pause before the run passes this many US dollars; by default 100, where the price is known.",
        Section.BUDGETS,
        metavar="DOLLARS",
        untrusted="lower",
        unset_means=USUAL_COST,
        gt=0,
        allow_inf_nan=False,
    )
    max_time: float | None = setting(
        None,
        "Pause after this many seconds.",
        Section.BUDGETS,
        metavar="SECONDS",
        untrusted="lower",
        gt=0,
        allow_inf_nan=False,
    )
    parallel: int = setting(1, "Ready subtasks to work on at once.", Section.PLAN, untrusted="set", ge=1, le=64)
    best_of: int = setting(
        1,
        "Make each attempt this many times side by side, and keep the best.",
        Section.PLAN,
        untrusted="set",
        ge=1,
        le=8,
    )
    replan: Literal["failure", "always"] = setting(
        "failure", "When PlanRefine reconsiders the plan.", Section.PLAN, untrusted="set"
    )
    max_depth: int = setting(3, "Levels of subtasks under the goal.", Section.PLAN, untrusted="set", ge=1, le=DEEPEST)
    max_width: int | None = setting(
        None,
        "Unfinished children where a model plans; by default 50, and fewer for a small model.",
        Section.PLAN,
        untrusted="set",
        ge=1,
        le=MOST_SUBTASKS,
    )
    max_attempts: int = setting(
        2, "Attempts at a subtask before it fails.", Section.PLAN, untrusted="set", ge=1, le=100
    )
    max_steps: int | None = setting(
        None,
        "Model calls in one attempt; by default 15, or 100 in a large window.",
        Section.PLAN,
        untrusted="set",
        ge=1,
        le=100_000,
    )
    max_edits: int = setting(4, "Edits in one refinement.", Section.PLAN, untrusted="set", ge=1, le=100)
    max_repairs: int | None = setting(
        None,
        "Repairs of one failed subtask; by default 3, or fewer if they get nowhere.",
        Section.PLAN,
        untrusted="set",
        ge=0,
        le=100,
    )
    max_refinements: int = setting(
        30, "Repairs in a row that mend no subtask.", Section.PLAN, untrusted="set", ge=0, le=10_000
    )
    verify: bool = setting(
        True, "Have the evaluator verify the goal even where your checks pass.", Section.VERIFICATION, strictest=True
    )
    rounds: int = setting(
        2,
        "Rounds of hunting for faults in each subtask; with 0, its checks are enough.",
        Section.VERIFICATION,
        ge=0,
        le=20,
    )
    review: bool = setting(
        False, "Wait for a person before the first subtask and after each refinement.", Section.PERSON, strictest=True
    )

    @property
    def widest(self) -> int:
        return self.max_width or _USUAL_WIDTH

    @property
    def most_repairs(self) -> int:
        return _USUAL_REPAIRS if self.max_repairs is None else self.max_repairs
