"""The release's fixtures, and a script that can do their goal from any point."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import branchwork
from branchwork.testing import ScriptedModel, call

FIXTURES = Path(__file__).parents[1] / "fixtures"

GOAL = "Write the sum of the numbers in sales.txt to total.txt. Tell me the outcome."
SALES = "10\n20\n30\n"
FINISHED = {"sales.txt": SALES, "total.txt": "60"}
ANSWER = "The sum is 60."

MODELS = {
    "tools": {},
    "text": {"mode": "text", "context_window": 8_192},
    "text with a large window": {"mode": "text"},
}

_ADD_UP = "total = sum(map(int, open('sales.txt')))\nopen('total.txt', 'w').write(str(total))\nprint(total)"


def files_in(workspace):
    return {path.name: path.read_text() for path in workspace.iterdir()}


def kind_of(seen):
    """What a request asks for, by its functions alone. A small model's refinement looks like a plan."""
    for function, kind in (("REFINE_SUBMIT", "refine"), ("SUBTASK_SPLIT", "plan"), ("MILESTONE_VERDICT", "judge")):
        if function in seen.functions:
            return kind
    return "execute" if seen.functions else "words"


def adder(workspace, **subtask):
    """It keeps no state and reads no prompt: it goes by the functions offered and by the workspace."""

    def script(seen):
        right = files_in(workspace) == FINISHED
        match kind_of(seen):
            case "plan":
                milestones = [{"description": "total.txt is written", "file": "total.txt"}]
                total = {"name": "Total", "goal": "Write the sum of sales.txt to total.txt.", "milestones": milestones}
                return call("SUBTASK_SPLIT", subtasks=[total | subtask])
            case "execute" if right and "SUBTASK_SUBMIT" in seen.functions:
                return call("SUBTASK_SUBMIT", success=True, result=ANSWER)
            case "execute":
                return call("python", code=_ADD_UP)
            case "judge":
                return call("MILESTONE_VERDICT", verdicts=[{"met": right, "evidence": "total.txt was read"}])
            case "refine" if right or any(message["role"] == "assistant" for message in seen.messages):
                return call("REFINE_SUBMIT", goal_reached=right)
            case "refine":
                return call("SUBTASK_MODIFY", target_subtask_id="1", goal="Add up sales.txt in total.txt, by script")
        return ANSWER

    return script


def model_of(mode, script):
    """In text mode a model has no native calls, so they are written out."""

    def written_out(seen):
        if isinstance(reply := script(seen), str):
            return reply
        if reply.name == "python":
            return f"```python\n{reply.arguments['code']}\n```"
        return f"```json\n{json.dumps({'function': reply.name, 'arguments': reply.arguments})}\n```"

    return ScriptedModel(script if mode == "tools" else written_out, **MODELS[mode])


def _load(mode, target):
    db = sqlite3.connect(target)
    db.executescript((FIXTURES / f"paused-{mode}-v1.sql").read_text(encoding="utf-8"))
    return closing(db)


def events_of(mode):
    with _load(mode, ":memory:") as db:
        return [json.loads(data) for (data,) in db.execute("SELECT data FROM events ORDER BY seq")]


def restore(mode, workspace, seq=None):
    """Put the journal and the workspace as they were after that event, by default the last. Returns the run's id.

    The stored workspace is `.`, so a test must stand in it.
    """
    home = Path(os.environ["BRANCHWORK_HOME"])
    with _load(mode, home / "journal.sqlite3") as db, db:
        run_id, last = db.execute("SELECT id, events FROM runs").fetchone()
        if (seq := seq or last) < last:
            db.execute("DELETE FROM events WHERE seq > ?", [seq])
            db.execute("UPDATE runs SET events = ?, status = 'running'", [seq])
    # A snapshot's id follows from its content, so a run that pauses at once brings back the stored run's first one.
    (workspace / "sales.txt").write_text(SALES)
    branchwork.run(GOAL, workspace=workspace, model=ScriptedModel([]), sandbox="none")
    history = json.loads((FIXTURES / "paused-files-v1.json").read_text(encoding="utf-8"))[mode]
    for name, text in history[str(max(since for since in map(int, history) if since <= seq))].items():
        (workspace / name).write_text(text)
    return run_id
