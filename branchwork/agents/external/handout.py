"""What a briefing has no room for, as files, for an agent that has neither `recall` nor our pictures."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from branchwork.agents.briefing.notes import whole_notes
from branchwork.agents.briefing.outline import all_results
from branchwork.agents.briefing.preface import CHECKS, earlier_checks
from branchwork.agents.briefing.sections import values_for
from branchwork.data_structure.run.state import RunState
from branchwork.tools.base import RESULTS_FILE

_VALUES = "results.json"
_LEAD = (
    "You have no recall tool. Whatever is cut or not shown above is whole in these files, which you may read, and "
    "which last only for this conversation. The project's instructions and skills are in the current folder."
)


@dataclass(frozen=True)
class Handout:
    """`words` go at the end of the prompt, and `variables` into the agent's environment."""

    words: str
    variables: dict[str, str]


def hand_out(state: RunState, task: str, folder: Path) -> Handout:
    files = {folder / name: data for name, data in _files(state, task) if data}
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode(errors="replace") if isinstance(data, str) else data)
    words = "\n".join([_LEAD, *(f"- {path}" for path in files)]) if files else ""
    return Handout(words, {RESULTS_FILE: str(folder / _VALUES)} if folder / _VALUES in files else {})


def _files(state: RunState, task: str) -> Iterator[tuple[str, str | bytes]]:
    tree = state.tree
    yield "results.txt", all_results(tree, tree.root)
    yield from ((f"{name}.txt", text) for name, text in whole_notes(state).items())
    if values := values_for(tree, tree[task]):
        yield _VALUES, json.dumps(values)
    yield from ((f"earlier-runs/{run.id}.txt", run.account) for run in state.start.earlier)
    yield f"{CHECKS}.txt", earlier_checks(state.start)
    for name, each in state.start.attachments.items():
        if each.picture:
            yield f"attached/{name}", base64.b64decode(each.picture.data)
        else:
            yield f"attached/{name}.txt", each.text
