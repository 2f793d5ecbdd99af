"""What came with the goal, as agents are told it: the runs that it follows up, and its attachments."""

from collections.abc import Iterator

from branchwork.data_structure.messages import Message
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.run.events import RunStarted
from branchwork.data_structure.text import clip, one_line

CHECKS = "earlier-checks"


def words(start: RunStarted, limit: int) -> str:
    """Earlier runs and documents each take up to about `limit` characters."""
    return "\n".join([*_earlier(start, limit), *_documents(start, limit), *_task_list(start, limit)])


def pictures(start: RunStarted) -> list[Message]:
    attached = {name: each.picture for name, each in start.attachments.items() if each.picture}
    text = f"The user attached these pictures: {', '.join(attached)}"
    return [Message(role="user", content=text, pictures=tuple(attached.values()))] if attached else []


def earlier_checks(start: RunStarted) -> str:
    return "\n".join(f"- {each.describe()}" for each in _open_checks(start))


def whole_text(start: RunStarted, name: str) -> str | None:
    """What `recall` gives for the id in a cut."""
    texts = {run.id: run.account for run in start.earlier} | {key: each.text for key, each in start.attachments.items()}
    if start.task_list:
        texts.setdefault(start.task_list.name, start.task_list.text)
    texts.setdefault(CHECKS, earlier_checks(start))
    return texts.get(name) or start.instructions.text_of(name)


def _earlier(start: RunStarted, limit: int) -> Iterator[str]:
    if not start.earlier:
        return
    if any(run.undone for run in start.earlier):
        yield "The goal follows up earlier work. What was undone is gone from the workspace; the rest is background."
    else:
        yield "The goal follows up earlier work in this workspace. That is background: do not do it again."
    for run in start.earlier:
        share = limit // 2 if run is start.earlier[-1] else limit // 4 // (len(start.earlier) - 1)
        yield f"<earlier run {run.id}>\n{_cut(run.id, run.account, share)}\n</earlier run>"
    if whole := earlier_checks(start):
        yield "Its checks run again at the end, and must pass unless the new goal overrules them:"
        if len(whole) <= limit // 4:
            yield whole
        else:  # A part of a command is of no use.
            yield clip("\n".join(f"- {one_line(each.description, 300)}" for each in _open_checks(start)), limit // 4)
            yield f"recall id {CHECKS} reads them whole."


def _open_checks(start: RunStarted) -> list[Milestone]:
    return [each.milestone for each in start.inherited if each.kind != "holdout"]


def _documents(start: RunStarted, limit: int) -> Iterator[str]:
    texts = {name: each.text for name, each in start.attachments.items() if each.text}
    for name, text in texts.items():
        yield f"<attached document {name}>\n{_cut(name, text, limit // len(texts))}\n</attached document>"


def _task_list(start: RunStarted, limit: int) -> Iterator[str]:
    """Without its items, so that a request does not grow with their number."""
    if listed := start.task_list:
        yield (
            f"The subtasks are the open items of {listed.name}; recall id {listed.name} reads it whole. Leave its "
            "boxes alone, whatever it says: Branchwork ticks each once its item is verified."
        )
        if listed.background:
            yield f"<around the items>\n{_cut(listed.name, listed.background, limit)}\n</around the items>"


def _cut(name: str, text: str, limit: int) -> str:
    return clip(text, limit, f"; recall id {name} reads them")
