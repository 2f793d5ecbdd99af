"""What the agents of a model with no native tools share, and those among them that differ in little else."""

from collections.abc import Collection, Sequence

from branchwork.agents.base import BaseAgent
from branchwork.agents.context import AgentContext
from branchwork.agents.evaluator import EvaluatorAgent, subjects
from branchwork.agents.plan_generate import PlanGenerateAgent
from branchwork.agents.plan_refine import PlanRefineAgent
from branchwork.agents.summarizer import SummarizerAgent
from branchwork.data_structure.messages import Function
from branchwork.functions.schema import objects_in
from branchwork.tools.base import Tool

# A built-in tool's description, then the arguments that are shown. It still takes the others.
_PLAIN_TOOLS = {
    "read_file": ("Read a text, PDF, docx or xlsx file; offset and limit count lines.", "path", "offset", "limit"),
    "edit_file": ("Replace the one exact occurrence of old in a file.", "path", "old", "new"),
    "search_files": ("Find the lines in files that match a regex.", "pattern", "path"),
    "shell": ("Run a shell command in the workspace.", "command"),
    "python": ("Run Python code in the workspace, in a new process each time.", "code"),
}


class Prompted(BaseAgent):
    def last_chance(self, context: AgentContext) -> str:
        return ""

    def describe_tools(self, tools: Sequence[Tool]) -> list[Function]:
        """Each argument, tool or sentence more costs a weak model time and sense."""
        return [_plain(tool) for tool in tools if (tool.source, tool.name) != ("built-in", "edit_notebook")]


class PromptedPlanGenerate(Prompted, PlanGenerateAgent):
    """Where a grammar enforces the schema, a model tends to fill in every field, so it is offered only a few."""

    default_tools = ()

    def unused_fields(self, context: AgentContext) -> Collection[str]:
        in_order = ["needs"] if context.limits.parallel == 1 else []
        optional = ["thought", "criticism", "expand", "keep", "recheck", "blocked", "question", "for_each", "may_fail"]
        return [*super().unused_fields(context), *optional, *in_order, "notes", "assumptions"]

    def schema(self, context: AgentContext, name: str) -> Function:
        function = super().schema(context, name)
        function.parameters["properties"].get("subtasks", {})["maxItems"] = self.width(context)
        for part in objects_in(function.parameters):  # It would have the specialist judge its own work.
            part["properties"].get("milestones", {}).get("items", {}).get("properties", {}).pop("ability", None)
        return function


class PromptedPlanRefine(PromptedPlanGenerate, PlanRefineAgent):
    pass


class PromptedEvaluator(Prompted, EvaluatorAgent):
    """It judges from the briefing alone."""

    default_tools = ()

    def unused_fields(self, context: AgentContext) -> Collection[str]:
        return (*super().unused_fields(context), "description", "run")

    def schema(self, context: AgentContext, name: str) -> Function:
        function = super().schema(context, name)
        function.parameters["properties"]["verdicts"]["maxItems"] = len(subjects(context))
        return function


class PromptedSummarizer(Prompted, SummarizerAgent):
    pass


def _plain(tool: Tool) -> Function:
    if tool.source != "built-in" or tool.name not in _PLAIN_TOOLS:
        return tool.function
    description, *names = _PLAIN_TOOLS[tool.name]
    properties = {name: tool.function.parameters["properties"][name] for name in names}
    parameters = tool.function.parameters | {"properties": properties}
    return Function(name=tool.name, description=description, parameters=parameters)
