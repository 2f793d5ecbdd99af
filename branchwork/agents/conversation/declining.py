"""When a provider will not serve one conversation: it is told less, and then its subtask fails while the rest go on."""

from typing import Any

from branchwork.agents.context import AgentContext, Events
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.stall_detection import first_to_fail
from branchwork.errors import ProviderError

_MOST_LOST_IN_A_ROW = 2
_QUOTED = {"execute": ("outline", "previews", "short_files", "trace"), "judge": ("previews", "documents", "trace")}
"""The parts of a briefing that quote other subtasks, files or an earlier attempt, and that the agent can do without."""
_UNSEEN = "(Evidence or a document is left out here. Read the files that you need, and pass nothing unseen.)"


def left_out(context: AgentContext) -> dict[str, Any]:
    """Stand-ins for those parts. One item's words must not stop the others."""
    return dict.fromkeys(_quoted(context), _UNSEEN if context.stage == "judge" else "(left out)")


def ask_with_less(context: AgentContext, reason: str) -> Events:
    """No events if there is nothing to leave out."""
    declined = ev.Declined(task=context.task.id, stage=context.stage, reason=reason, final=False)
    return [declined] if _quoted(context) else []


def give_up(context: AgentContext, reason: str, broke_down: bool = False) -> Events:
    """Raises ProviderError if this has cost several subtasks in a row, since it would then cost all the rest."""
    if context.stage not in ("plan", "execute", "judge"):
        return []
    tree, state = context.tree, context.state
    earlier = (task for id_ in sorted(state.declined_in_a_row) if (task := tree.tasks.get(id_)))
    lost = {first_to_fail(tree, task) for task in earlier if task.status in ("failed", "skipped")}
    if len(lost := lost - {first_to_fail(tree, context.task)}) >= _MOST_LOST_IN_A_ROW:
        raise ProviderError(
            f"Subtasks {' and '.join(sorted(lost))} failed for want of an answer, and {context.task.id} gets none "
            f"either. {reason.rstrip('.')}. Check the model and its settings, or resume to go on as before."
        )
    return [ev.Declined(task=context.task.id, stage=context.stage, reason=reason, broke_down=broke_down)]


def _quoted(context: AgentContext) -> list[str]:
    return [name for name in _QUOTED.get(context.stage, ()) if context.conversation.briefing.get(name)]
