"""Playing a script through a whole run, and looking at what happened."""

import asyncio
from contextlib import ExitStack
from dataclasses import dataclass

from branchwork.config.sources import load_settings
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.result import Result
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel, ScriptedServer, call
from branchwork.workflow import runner
from branchwork.workflow.options import Options
from tests.scripts import file, stage, steps, submit, subtask, task_name, write

DONE = call("REFINE_SUBMIT")


class Killed(BaseException):
    """It stands for a kill, since no `except Exception` catches it."""


@dataclass
class Played:
    result: Result
    requests: list
    events: list

    @property
    def tasks(self):
        def below(tasks):
            return [each for task in tasks for each in (task, *below(task.subtasks))]

        return {task.id: task for task in below(self.result.tasks)}

    @property
    def statuses(self):
        return {"0": self.result.status} | {key: task.status for key, task in self.tasks.items()}

    @property
    def stages(self):
        return [stage(seen) for seen in self.requests]

    def seen(self, wanted):
        return [seen for seen in self.requests if stage(seen) == wanted]

    def of_type(self, kind):
        return [event for event in self.events if event.type == kind]

    @property
    def refusals(self):
        return [event.output for event in self.of_type("call_finished") if not event.ok]

    @property
    def order(self):
        """The names of the subtasks, attempt by attempt."""
        return [self.tasks[event.task].name for event in self.of_type("began") if event.stage == "execute"]


def play(
    workspace, script, goal="Make the files", checks=(), http=False, retry=None, resume=False, watch=None, **flags
):
    """Every run also shows that the fold of its stored events is its live state."""
    flags = {"workspace": workspace, **flags}
    live = []

    def on_event(event, state):
        live.append(state)
        if watch:
            watch(event, state)

    with ExitStack() as stack:
        model = stack.enter_context(ScriptedServer(script)) if http else ScriptedModel(script)
        if http:
            flags = {"base_url": model.url, "model": "scripted", "call_mode": "tools", **flags}
        options = Options(model=None if http else model, on_event=on_event)
        loaded = load_settings(flags)
        if retry or resume:
            result = asyncio.run(runner.resume(None, flags, options, retry=retry))
        else:
            result = asyncio.run(runner.start(runner.plan_for(goal, checks), loaded, options))
    with Records(loaded.settings.home) as records:
        assert records.state(result.run_id) == live[-1]
        return Played(result, model.requests, list(records.events(result.run_id)))


def plan_file(*subtasks, milestones=()):
    return Plan(goal="Make the files", subtasks=subtasks, milestones=milestones)


def making(name, **more):
    """A subtask that is done when NAME.txt is there."""
    return subtask(name, file(f"{name}.txt"), **more)


def worker(*lazy):
    """An executor that writes each subtask's file, but only claims to for those named."""

    def execute(seen):
        name = task_name(seen)
        return submit() if name in lazy else steps(write(f"{name}.txt"), submit(f"wrote {name}"))(seen)

    return execute


def edit(verb, target, **more):
    return call(f"SUBTASK_{verb}", target_subtask_id=target, **more)


def refinements(*rounds):
    """The edits of each refinement in turn. Later ones change nothing."""
    replies = iter([reply for edits in rounds for reply in (*edits, DONE)])
    return lambda _: next(replies, DONE)
