"""One round of a person's review of the plan."""

from branchwork.data_structure.edit_rules import Rules, edited
from branchwork.data_structure.edits import EditError
from branchwork.data_structure.questions import AskPerson, Question, Response
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import one_line


async def review(state: RunState, ask: AskPerson, rules: Rules) -> list[ev.Event]:
    last = state.review
    news = tuple(revision for revision in last.revisions if revision.round == last.round)
    question = Question(
        id=f"review-{last.round}", kind="review", task=ROOT, text="Review the plan.", error=last.error, revisions=news
    )
    response = await ask(question)
    try:
        return _consequences(state, response, rules)
    except EditError as error:
        return [ev.Reviewed(outcome="refused", error=str(error))]


def _consequences(state: RunState, response: Response, rules: Rules) -> list[ev.Event]:
    changed = ev.Reviewed(outcome="changed")
    match response.action:
        case "accept":
            return [ev.Reviewed(outcome="accepted")]
        case "edit" if response.edits:
            edited(state.tree, response.edits, rules)
            return [ev.PlanEdited(edits=response.edits, author="person"), changed]
        case "confirm" | "correct":
            return [*_settled(state, response), changed]
        case "undo" if state.review.history:
            return [ev.Reviewed(outcome="undone")]
        case "undo":
            raise EditError("there is nothing to undo")
        case "reply" | "reject" if response.text.strip():
            return [ev.Steered(text=response.text.strip()), changed]
        case "reply" if state.steering_waits:
            return [changed]
    raise EditError("nothing changed: accept the plan, edit it, or say in words what should change")


def _settled(state: RunState, response: Response) -> list[ev.Event]:
    """A correction is also feedback, since the plan and any finished work may rest on what was assumed."""
    names, right = response.assumptions, response.text.strip()
    if not names:
        raise EditError("name an assumption by its id, such as A1")
    if unknown := [name for name in names if name not in state.assumptions]:
        raise EditError(f"there is no assumption {one_line(unknown[0], 40)}")
    if response.action == "confirm":
        if corrected := [name for name in names if state.assumptions[name].correction]:
            raise EditError(f"{corrected[0]} has been corrected: correct it again, or undo that")
        return [ev.AssumptionsSettled(assumptions=names)]
    if names[1:] or not right:
        raise EditError("correct one assumption at a time, and say what is right")
    wrong = state.assumptions[names[0]]
    feedback = f'The assumption {wrong.id} ("{wrong.text}") is wrong. Instead: {right}'
    return [ev.Steered(text=feedback), ev.AssumptionsSettled(assumptions=names, correction=right)]
