"""The checks that a run is waiting for. No event marks the start of one, so the schedule is asked."""

from branchwork.data_structure.result import Result, TaskResult
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import command_line

_STEPS = {
    "baseline": "running your checks before any work",
    "check": "checking",
    "audit": "running earlier checks again",
    "confirm": "running the evaluators' commands again",
    "holdout": "running the held-out checks",
    "set_aside": "setting its unverified work aside",
}


def checks_under_way(state: RunState) -> dict[str, str]:
    """In a few words, by subtask."""
    if state.status != "running" or state.waits_for_person:
        return {}
    from branchwork.workflow.schedule import next_steps  # It is slow to load, and most runs that are read are over.

    found = {}
    for step in next_steps(state):
        if words := _STEPS.get(step.action):
            named = state.tree[step.task].milestones if step.action in ("baseline", "check") else ()
            commands = ", ".join(command_line(each.run, 100) for each in named if each.run)
            found[step.task] = f"{words}: {commands}" if commands else words
    return found


def with_checks_under_way(result: Result, state: RunState) -> Result:
    """The result, with those as the actions of their subtasks."""
    if result.status != "running" or not (checks := checks_under_way(state)):
        return result

    def told(task: TaskResult) -> TaskResult:
        below = tuple(map(told, task.subtasks))
        return task.model_copy(update={"action": checks.get(task.id, task.action), "subtasks": below})

    action = checks.get(state.tree.root.id, result.action)
    return result.model_copy(update={"action": action, "tasks": tuple(map(told, result.tasks))})
