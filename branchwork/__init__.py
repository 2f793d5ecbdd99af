"""Branchwork: a task-tree agent for long goals. Done means checked.

The names in `__all__` and in `branchwork.testing` are the public interface. Each is imported when it is first used.
"""

from typing import TYPE_CHECKING, Any

from branchwork.loading import load

if TYPE_CHECKING:
    from branchwork.agents.ability import Ability
    from branchwork.agents.base import BaseAgent
    from branchwork.agents.external.work_context import Task, WorkContext
    from branchwork.agents.plan_generate import PlanGenerateAgent
    from branchwork.agents.plan_refine import PlanRefineAgent
    from branchwork.api import aresume, areview, arun, resume, review, run, stream
    from branchwork.checks.added_kinds import check
    from branchwork.checks.functions import CheckContext
    from branchwork.data_structure.messages import Function, Message, Usage
    from branchwork.data_structure.plan import Milestone, Plan, Subtask
    from branchwork.data_structure.questions import Question, Response
    from branchwork.data_structure.result import Result
    from branchwork.data_structure.run.events import Event
    from branchwork.errors import BranchworkError, ToolError, UsageError
    from branchwork.tools.typed import tool
    from branchwork.workflow.options import Human

__all__ = [
    "Ability",
    "BaseAgent",
    "BranchworkError",
    "CheckContext",
    "Event",
    "Function",
    "Human",
    "Message",
    "Milestone",
    "Plan",
    "PlanGenerateAgent",
    "PlanRefineAgent",
    "Question",
    "Response",
    "Result",
    "Subtask",
    "Task",
    "ToolError",
    "Usage",
    "UsageError",
    "WorkContext",
    "aresume",
    "areview",
    "arun",
    "check",
    "resume",
    "review",
    "run",
    "stream",
    "tool",
]

_MODULES = {
    "agents.ability": ("Ability",),
    "agents.base": ("BaseAgent",),
    "agents.plan_generate": ("PlanGenerateAgent",),
    "agents.plan_refine": ("PlanRefineAgent",),
    "agents.external.work_context": ("Task", "WorkContext"),
    "api": ("aresume", "areview", "arun", "resume", "review", "run", "stream"),
    "checks.added_kinds": ("check",),
    "checks.functions": ("CheckContext",),
    "data_structure.run.events": ("Event",),
    "data_structure.messages": ("Function", "Message", "Usage"),
    "data_structure.plan": ("Milestone", "Plan", "Subtask"),
    "data_structure.questions": ("Question", "Response"),
    "data_structure.result": ("Result",),
    "errors": ("BranchworkError", "ToolError", "UsageError"),
    "tools.typed": ("tool",),
    "workflow.options": ("Human",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(load(f"branchwork.{module}"), name)
        raise AttributeError(f"module 'branchwork' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
