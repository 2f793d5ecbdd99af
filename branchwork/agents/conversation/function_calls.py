"""A call of one of an agent's functions, and what Branchwork says back to a model."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from branchwork.agents.context import AgentContext, Events
from branchwork.checks.values import faults_in
from branchwork.data_structure.messages import Call
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.text import clip, one_line
from branchwork.data_structure.validation import explain
from branchwork.errors import ToolError
from branchwork.functions.arguments import Arguments, read_arguments
from branchwork.functions.schema import property_names
from branchwork.threads import call_users

A = TypeVar("A", bound=Arguments)

MAX_RESULT = 2_000_000
PROBLEMS = {
    "empty": "Your reply was empty. Reply again.",
    "cut": "Your reply was cut off at the output limit, so nothing in it was run. Reply more briefly; write a long "
    "file in parts, with append.",
    "filtered": "The provider's content filter blocked the reply.",
    "refused": "The provider did not answer the last request.",
}


async def run_handler(context: AgentContext, call: Call, handler: Callable[..., Any]) -> Events:
    """A handler returns events, which move the run on, or any other value, which the model is shown."""
    if call.error:
        raise ToolError(call.error)
    arguments = call.arguments
    if function := context.own_functions.get(call.name):
        known = function.parameters.get("properties", {})
        arguments = {name: value for name, value in arguments.items() if name in known and value is not None}
        if faults := faults_in(arguments, function.parameters):
            raise ToolError(f"The arguments of {call.name} are not valid: {faults}")
    outcome = await call_users(partial(handler, context, **arguments))
    if isinstance(outcome, list) and outcome and all(isinstance(each, ev.Event) for each in outcome):
        return outcome
    text = outcome if isinstance(outcome, str) else json.dumps(to_jsonable_python(outcome, fallback=str))
    output, shown = "Done." if outcome is None else clip(text, MAX_RESULT), context.budget.output
    return [
        ev.CallFinished(task=context.task.id, stage=context.stage, name=call.name, output=output, ok=True, shown=shown)
    ]


def validated(context: AgentContext, name: str, kind: type[A], given: dict[str, Any]) -> A:
    """A field that the user's own schema added is ignored, as documented. Any other unknown one is warned of."""
    try:
        arguments, unknown = read_arguments(kind, given)
    except ValidationError as error:
        raise ToolError(f"The arguments of {name} are not valid: {explain(error)}") from error
    if unknown and (function := context.functions.get(name)):
        for field in sorted(set(unknown) - property_names(function.parameters))[:3]:
            context.log.warn(f"the model gave {name} a field that has no effect: {one_line(field, 40)}")
    return arguments


def why_declined(problem: str | None, said: str) -> str:
    return said if problem == "refused" else f"{PROBLEMS['filtered']} {one_line(said, 300)}".strip()


def refusal(context: AgentContext, call: Call, reason: str) -> Events:
    return [ev.CallFinished(task=context.task.id, stage=context.stage, name=call.name, output=reason, ok=False)]


def feedback(context: AgentContext, text: str, failed: tuple[Milestone, ...] = ()) -> Events:
    """Branchwork's own words after a reply. `failed` are the milestones that they are about."""
    return [ev.FeedbackGiven(task=context.task.id, stage=context.stage, text=text, failed=failed)]
