"""Background commands last as long as their subtask's attempt, and the journal knows which are running."""

from branchwork.agents.context import Events
from branchwork.data_structure.conversation import UNKNOWN_OUTCOME
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import one_line
from branchwork.workspace.workspace import Workspace

_ENDS_WORK = (ev.AttemptFailed, ev.TaskDone, ev.TaskFailed, ev.RivalEnded)


def lost(task: Subtask, workspace: Workspace) -> Events:
    """What to do in place of the next step, if a pause or a crash has ended commands that the subtask counts on.

    They are not started again for it, since no call with side effects is ever repeated.
    """
    running, conversation = (
        workspace.sandbox.background.get(task.worker, ()),
        next(iter(task.conversations.values()), None),
    )
    if task.status != "doing" or not (gone := [command for command in task.background if command not in running]):
        return []
    listed = "".join(f"\n- {one_line(command, 300)}" for command in gone)
    text = f"The run was interrupted, which ended these background commands. Start again those still needed:{listed}"
    if task.submitted:
        return [ev.BackgroundChanged(task=task.id, running=running, interrupted=text)]
    if not conversation or not conversation.turns:
        return []
    if call := conversation.call:
        output = f"{UNKNOWN_OUTCOME if conversation.call_started else 'This call was not run.'} {text}"
        return [ev.CallFinished(task=task.id, stage=conversation.stage, name=call.name, output=output, ok=False)]
    text = f"{conversation.turns[-1].feedback}\n{text}".strip()
    return [ev.FeedbackGiven(task=task.id, stage=conversation.stage, text=text)]


def settle(state: RunState, task: Subtask, workspace: Workspace, events: Events) -> Events:
    """End the commands of work that is over, and give a step's events with what has changed."""
    over = {event.worker for event in events if isinstance(event, _ENDS_WORK)}
    for owner, commands in workspace.sandbox.background.items():
        if commands:
            workspace.touch()
        if owner in over or not _at_work(state, owner):
            workspace.sandbox.end_background(owner)
    running = workspace.sandbox.background.get(task.worker, ())
    if running == task.background or any(isinstance(event, ev.BackgroundChanged) for event in events):
        return events
    return [ev.BackgroundChanged(task=task.id, rival=task.rival, running=running), *events]


def end_all(workspace: Workspace) -> None:
    """Before a run's last snapshot, or what they write after it would count as the user's."""
    for each in (workspace, *workspace.open_copies.values()):
        for owner in each.sandbox.background:
            each.sandbox.end_background(owner)


def _at_work(state: RunState, owner: str) -> bool:
    if state.refinement and state.refinement.conversation.task == owner:
        return True
    planned = state.tree.tasks.get(owner.partition("#")[0])
    task = next((each for each in (planned, *planned.rivals) if each.worker == owner), None) if planned else None
    return task is not None and (bool(task.conversations) or (task.submitted and task.status == "doing"))
