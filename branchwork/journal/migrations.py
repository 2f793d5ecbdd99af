"""The one door for old data: a stored event is brought up to date here as it is read. Nothing is rewritten on disk.

To change what is stored, add a function at the end of `STEPS`. That raises `FORMAT`, with which each new event is
stamped, so a run may begin in one format and go on in another, and an older Branchwork refuses it.

A step gets each event that was stored before the step existed, in order, as the earlier steps left it. It changes the
event's JSON in place, even its `type`, but cannot add or remove an event, since events name each other by `seq`. Its
`memory` is a dict of its own for one reading of one run, in which to note what later events will need. A `run_resumed`
is also read alone, for its settings, so its memory may be empty. A step uses no other code of ours, which will change.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

Stored = dict[str, Any]
Step = Callable[[Stored, dict[str, Any]], None]

UNSTAMPED = 1
"""The format of an event that names none. The first two releases both wrote it, the second with more fields."""


def _store_what_a_failed_run_left_unconfirmed(event: Stored, memory: dict[str, Any]) -> None:
    """The second release worked that out as it read a run. In the first, a check that had passed stayed passed."""
    after, checked = memory.setdefault("snapshot after", {}), memory.setdefault("checked", {})
    task, parts = event["task"], event["task"].split(".")
    match event:
        case {"type": "checked" | "chosen"}:
            checked[task] = None
        case {"type": "snapshot_taken"}:
            for level in ("0", *(".".join(parts[:end]) for end in range(1, len(parts) + 1))):
                after[level] = event["id"] if event["when"] == "after" else None
        case {"type": "audited"}:
            memory["audited"] = True
        case (
            {"type": "began", "stage": "plan" | "execute"}
            | {"type": "submitted", "task": "0"}
            | {"type": "retried"}
            | {"type": "run_resumed", "verify_afresh": True}
        ):
            memory["audited"] = False
        case {"type": "run_ended", "status": "failed", "cancelled": _} if not memory.get("audited"):
            event["unconfirmed"] = [each for each in checked if not after.get("0") or after.get(each) != after["0"]]


def _say_who_wrote_between_snapshots(event: Stored, memory: dict[str, Any]) -> None:
    """Tools had no snapshots around them, so all that changed while a run was at work is taken as the run's.

    The first release took none as it stopped or waited either, so the next one may hold the user's changes too.
    """
    if event["type"] in ("run_started", "run_resumed"):
        memory["first release"] = "verify" not in event["limits"]
    match event:
        case {"type": "run_resumed" | "responded"} if memory["first release"]:
            memory["unsure"] = True
        case {"type": "snapshot_taken"} if memory.pop("unsure", False):
            event["unsure"] = True
        case {"type": "checkpoint"}:
            memory.pop("unsure", None)
    if event["type"] == "run_resumed" or (event["type"], event.get("when")) == ("checkpoint", "start"):
        event["then"] = "run"


def _give_each_limit_one_meaning(event: Stored, memory: dict[str, Any]) -> None:
    """A run listed the limits that nobody had set, and those meant something else. Now their values say it all."""
    if event["type"] not in ("run_started", "run_resumed"):
        return
    settings, limits = event.setdefault("settings", {}), event.setdefault("limits", {})
    unset = settings.pop("_unset", ())
    for name, earlier_default in (("max_steps", 15), ("max_repairs", 3)):
        limits[name] = None if name in unset else limits.get(name, earlier_default)
        if name in settings:
            settings[name] = limits[name]
    if "command_timeout" in settings and not settings.get("check_timeout"):
        settings["check_timeout"] = 1_800 if "command_timeout" in unset else settings["command_timeout"]


def _keep_of_a_small_models_try_only_what_failed(event: Stored, _: dict[str, Any]) -> None:
    """Its tries are no longer compared, and its prompts are no longer tuned apart from other models'."""
    if event["type"] == "feedback_given":
        event["failed"] = (event.pop("finding", None) or {}).get("failed", [])
    if event["type"] == "prompt_tuned":
        event.pop("profile", None)


def _number_the_rivals(event: Stored, memory: dict[str, Any]) -> None:
    """Each was a child of its subtask, with the next free id. So the ids that were given out are counted here."""
    issued, rivals = memory.setdefault("issued", Counter()), memory.setdefault("rivals", {})

    def new_ids(parent: str, specs: Iterable[Stored]) -> list[str]:
        ids = []
        for spec in specs:
            issued[parent] += 1
            ids.append(f"{parent}.{issued[parent]}".removeprefix("0."))
            new_ids(ids[-1], spec.get("subtasks", ()))
        return ids

    if event["task"] in rivals:
        event["task"], event["rival"] = rivals[event["task"]]
        if event["type"] in ("task_done", "task_failed"):
            event.pop("result", None)
            event |= {"type": "rival_ended", "failure": event.pop("evidence", "")}
        if event["type"] == "asked":
            event["question"]["task"] = event["task"]
    match event:
        case {"type": "run_started"}:
            new_ids("0", event.get("subtasks", ()))
        case {"type": "plan_edited"}:
            for edit in event["edits"]:
                parent = edit["target"].rpartition(".")[0] or "0" if edit["op"] == "add" else edit["target"]
                new_ids(parent, edit.get("subtasks", ()))
        case {"type": "mapped"}:
            new_ids(event["task"], [{}] * len(event["items"]))
        case {"type": "forked"}:
            ids = new_ids(event["task"], [{}] * len(event["names"]))
            rivals |= {each: (event["task"], number) for number, each in enumerate(ids, 1)}
            event["ids_taken"] = len(ids)
        case {"type": "chosen", "winner": str(winner)}:
            event["winner"] = rivals[winner][1]


STEPS: tuple[Step, ...] = (
    _store_what_a_failed_run_left_unconfirmed,
    _say_who_wrote_between_snapshots,
    _give_each_limit_one_meaning,
    _keep_of_a_small_models_try_only_what_failed,
    _number_the_rivals,
)
FORMAT = UNSTAMPED + len(STEPS)


class Migration:
    """Give it a run's old events in order, from the first."""

    def __init__(self) -> None:
        self._memories: dict[Step, dict[str, Any]] = defaultdict(dict)

    def update(self, event: Stored, format: int) -> None:
        for step in STEPS[format - UNSTAMPED :]:
            step(event, self._memories[step])
