"""Scripts for a worker and an evaluator that pass findings back and forth."""

import re

import branchwork
from branchwork.testing import ScriptedModel, call
from tests.scripts import script, stage

MET = {"met": True, "evidence": "It holds."}
RIGHT = "def add(a, b):\n    return a + b\n"


def fault(description, run=None, **more):
    return {"description": description, "evidence": f"I saw that {description}.", "met": False, "run": run, **more}


def holds(description, run, **more):
    return {"description": description, "evidence": "Tried.", "met": True, "run": run, **more}


def verdict(*given, **more):
    return call("MILESTONE_VERDICT", verdicts=list(given or [MET]), **more)


def in_turn(*replies):
    """One for each request that it gets, and then the last one again."""
    left = list(replies)

    def reply(seen):
        now = left.pop(0) if left[1:] else left[0]
        return now(seen) if callable(now) else now

    return reply


def own_folder(seen):
    return re.search(r"test files in (\S+)/,", seen.text)[1]


class Played:
    def __init__(self, start, **stages):
        model = ScriptedModel(script(**stages))
        self.result, self.requests = start(model), model.requests
        self.stages = [stage(seen) for seen in model.requests]
        self.findings = [(each.id, each.task, each.status) for each in self.result.findings]

    def seen(self, name):
        return [seen for seen in self.requests if stage(seen) == name]


def played(workspace, *subtasks, settings=None, **stages):
    plan = branchwork.Plan(goal="Build it", subtasks=subtasks)
    return Played(lambda model: branchwork.run(plan=plan, model=model, workspace=workspace, **settings or {}), **stages)


def reviewed(workspace, goal=None, execute=None, judge=None, **keywords):
    def start(model):
        return branchwork.review(goal, model=model, workspace=workspace, **keywords)

    return Played(start, execute=execute, judge=judge or verdict())


def everything_in(workspace):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in workspace.rglob("*") if path.is_file()}
