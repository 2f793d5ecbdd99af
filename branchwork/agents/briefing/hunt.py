"""What an evaluator is told when it hunts for faults: its slice, the documents, and what earlier rounds found."""

from collections.abc import Collection, Iterator, Sequence

from branchwork.agents.briefing import change, findings
from branchwork.agents.briefing.sections import NO_CHANGE
from branchwork.agents.context import AgentContext
from branchwork.checks.proof_files import FOLDER
from branchwork.checks.slices import changes_in, is_program
from branchwork.data_structure.findings import Part, Slice, slice_in
from branchwork.data_structure.text import clip, one_line
from branchwork.workspace.files.previews import previews

_SHORT = 8_000
_MOST_DIFF = 48_000
_MOST_DOCUMENTS = 60_000
_MOST_COVERED = 12_000
_MOST_CONCERNS = 40_000

_AUTHOR_DISPUTES = (
    "These commands still fail after the author's fixes, and the author's words may say why. If the fault is there, "
    'repeat the finding. If the command was wrong, give a verdict that is met, with the id in "finding" and a right '
    "command."
)
_NO_COMMAND = (
    "No command shows these, so look at each again. For one that is still there, give a verdict with its id in "
    '"finding". One that you do not repeat is closed.'
)
_TO_CORRECT = 'To correct one, add the concern "ID: its whole new text", which the user sees in place of the old.'
_ON_RECORD = "These concerns are on record, and need no repeating."
_MAY_BE_MENDED = (
    " The user is shown them, but later work may have mended some. For each that you find gone, add a verdict that is "
    f'met, with its id in "finding". If one proves to be a fault, give its id in the same way. {_TO_CORRECT}'
)
_CONCERNS = (
    "The author has had a pass at these concerns, so look at each again. For one that still stands, add a concern that "
    f"is its id alone. One that you leave out counts as fixed. {_TO_CORRECT}"
)
_LAPSED = (
    "This was shown to hold, and its command fails now. That is a fault unless the goal asked for the change. If it "
    "did, the command is dropped, and needs no verdict or concern:"
)


async def briefing(context: AgentContext, asked: Sequence[str], first: Collection[str]) -> dict[str, str]:
    """The files named `first` lead its diff."""
    state, task, workspace, hunt = context.state, context.task, context.workspace, context.task.hunt
    place, folder, hidden = slice_in(context.conversation_id), workspace.folder, state.start.hidden
    parts, whole = hunt.slices[place], await changes_in(workspace, state.started_from(task), hidden)
    unseen = await workspace.out_of_sight(state.started_from(task))
    recent = await changes_in(workspace, hunt.since, hidden) if hunt.since else whole
    room, written = (
        min(_MOST_DOCUMENTS, context.window // 2),
        [k for k, v in (whole or {}).items() if v.kind == "created"],
    )
    named = change.documents(folder, [*asked, task.goal], written, room)
    named = named or change.documents(folder, [state.tree.root.goal], written, room)
    # Of what its subtasks' evaluators have seen, it is shown only a short change, and any to the checks' own files.
    short = not hunt.slices[1:] and sum(len(each.text) for each in (recent or {}).values()) < _SHORT
    more = (path for path in recent or () if (short or path in first) and all(each.path != path for each in parts))
    shown = (*parts, *(Part(path=path, lines=0) for path in more))
    is_partial = any(all(each.path != path for each in shown) for path in whole or ())
    examined = (seen for each in state.tree.walk(task) for seen in each.hunt.examined)
    told = {
        "folder": f"{FOLDER}/{task.id}-{state.seq}{f'-{place + 1}' if hunt.slices[1:] else ''}",
        "diffstat": NO_CHANGE if whole == {} and not unseen else f"{change.diffstat(whole or {})}\n{unseen}".strip(),
        "diff": "(No file has changed.)"
        if hunt.since and recent == {}
        else change.diffs_of(shown, recent or {}, min(_MOST_DIFF, context.window // 2), first),
        "diff_of": "the fixes since the last round" if hunt.since else "some of those files" if is_partial else "",
        "documents": "\n\n".join(named.values()),
        "focus": " ".join(_focus(context, place, parts)),
        "findings": "\n\n".join(_findings(context, leads=place == 0)),
        "covered": change.covered(examined, _MOST_COVERED),
    }
    if any(map(is_program, whole or ())):  # Its author's calls are mostly source, which it has or can read.
        told["trace"] = ""
    if whole is not None:
        # It has the diff, and can read on. What saves it a call is the form of the data.
        sources = [name for name in change.data_files([task.goal, *asked, *task.files]) if name not in (*named, *whole)]
        told["previews"] = previews(folder, sources, 6_000, rows=2_000)
    return told


def _focus(context: AgentContext, place: int, parts: Slice) -> Iterator[str]:
    task, hunt = context.task, context.task.hunt
    if any(each.hunt.examined for each in context.tree.walk(task) if each is not task):
        yield (
            "Its subtasks have each had an evaluator, and their proofs still run. Do not repeat that work: test how "
            "the parts fit together, from end to end, and whether anything that was asked for fell between them."
        )
    if task.parent is None and context.state.unreviewed:
        yield f"{context.state.unreviewed} The user is told of that, so it is no fault."
    if hunt.slices[1:]:
        yield (
            f"The change is large, so {len(hunt.slices)} evaluators share it. Yours is: "
            f"{one_line('; '.join(map(str, parts)), 3_000)}. Read all of that source and hunt in it. Judge each "
            "milestone only as far as your share bears on it, and leave faults that lie elsewhere to the others."
        )
        yield "You also see to it that nothing that was asked for is missing altogether." if place == 0 else ""
    if hunt.rounds > max(1, context.limits.rounds):
        yield "The hunting is over. Settle only the findings below, and whether their fixes broke anything."
    elif hunt.rounds > 1:
        yield (
            f"This is round {hunt.rounds}. Code has rerun the earlier rounds' commands, so you need not. "
            "See that each fix covers its whole kind of fault and breaks nothing, then hunt where nobody has."
        )


def _findings(context: AgentContext, leads: bool) -> Iterator[str]:
    """Those that are to be settled go to the evaluator of the first slice."""
    state, task = context.state, context.task
    if fixed := findings.fixed_so_far(state, task):
        yield f"These faults and concerns are fixed:\n{fixed}"
    faults, concerns = state.findings_of(task, "open"), state.findings_of(task, "concern")
    passed = [each for each in concerns if each.fixes and not each.run]
    known = (each for each in state.concerns_within(task) if not leads or each not in passed)
    if others := "\n".join(f"{each.id}: {one_line(each.description, 400 if leads else 200)}" for each in known):
        room = min(_MOST_CONCERNS, context.window // 4) if leads else 4_000
        yield f"{_ON_RECORD}{_MAY_BE_MENDED * leads}\n{clip(others, room)}"
    within = {each.id for each in state.concerns_within(task)}
    beside = (each for each in reversed(state.findings.values()) if each.status == "concern" and each.id not in within)
    if others := "\n".join(f"{each.id}: {one_line(each.description, 200)}" for each in beside):
        yield f"These concerns about other subtasks are on record, and need no repeating.\n{clip(others, 4_000)}"
    for lead, group in (
        (_AUTHOR_DISPUTES, [each for each in faults if each.run]),
        (_NO_COMMAND, [each for each in faults if not each.run]),
        (_CONCERNS, passed),
    ):
        if group and leads:
            yield f"{lead}\n{findings.listed(group)}"
    for each in task.hunt.lapsed[:20] if leads else ():
        yield f"{_LAPSED} {each.description}\n$ {clip(each.run or '', 2_000)}\n{each.output}"
