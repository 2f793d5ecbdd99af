"""Scripted runs that the reliability tests and the benchmarks share."""

import asyncio
import random
from collections import Counter

from branchwork.config.sources import journal_of, load_settings
from branchwork.data_structure.conversation import UNKNOWN_OUTCOME
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.run import events as ev
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel, call
from branchwork.tools.typed import tool
from branchwork.workflow import runner
from branchwork.workflow.options import Options
from tests.scripts import file, script, split, steps, submit, subtask, task_name, turn, write

# A check that needs a background command gets it again, and waits up to 15 seconds for it to listen on a port.
LISTEN = "python3 -c 'import socket, time; s = socket.create_server((\"127.0.0.1\", 0)); time.sleep(30)'"


def plan(*subtasks):
    return Plan(goal="Do it all", subtasks=subtasks)


def start(goal, workspace, model=None, tools=(), on_event=Options.on_event, **flags):
    loaded = load_settings({"workspace": workspace, **flags})
    options = Options(model=model, tools=tools, on_event=on_event)
    return asyncio.run(runner.start(runner.plan_for(goal), loaded, options))


def resume(workspace, model=None, tools=(), on_event=Options.on_event, retry=None, run=None, **flags):
    options = Options(model=model, tools=tools, on_event=on_event)
    return asyncio.run(runner.resume(run, {"workspace": workspace, **flags}, options, retry=retry))


def events_of(workspace):
    with Records(*journal_of({})) as records:
        return list(records.events(records.find(None, workspace)))


def statuses(result):
    return [task.status for task in result.tasks]


class Jittery(ScriptedModel):
    """Takes a seeded, uneven time for each reply, so that parallel branches interleave."""

    def __init__(self, script, seed, longest=0.002):
        super().__init__(script)
        self._random, self._longest = random.Random(seed), longest

    async def complete(self, request):
        reply = await super().complete(request)
        await asyncio.sleep(self._random.uniform(0, self._longest))
        return reply


# The ledger run: two parallel branches, of which one fails and is split in two, then a subtask that needs both.
# Each leaf appends one line to its own file, so a side effect that was lost or repeated shows.
LEDGERS = {f"{name}.log": "entry\n" for name in ("left", "upper", "lower", "last")}


def ledger_script(by_shell=()):
    def leaf(name, **more):
        return subtask(name, file(f"{name}.log", "entry"), **more)

    def execute(seen):
        name = task_name(seen)
        if name == "right":
            return submit("too much at once", success=False)
        last = next((message["content"] for message in reversed(seen.messages) if message["role"] == "tool"), "")
        if UNKNOWN_OUTCOME in last:
            return call("read_file", path=f"{name}.log")
        if "entry" in last or last.startswith("appended"):
            return submit(f"{name} is booked")
        if name in by_shell:
            return call("shell", command=f"sleep 0.01; echo entry | tee -a {name}.log")
        return write(f"{name}.log", "entry\n", append=True)

    return script(
        plan=split(leaf("left", needs=[]), subtask("right", needs=[]), leaf("last")),
        refine=steps(split(leaf("upper", needs=[]), leaf("lower", needs=[])), call("REFINE_SUBMIT")),
        execute=execute,
    )


def ending(result, workspace):
    """All that must be the same however often the ledger run was killed."""

    def shape(task):
        outcomes = [milestone.outcome for milestone in task.milestones]
        return task.id, task.status, task.result, task.attempts, outcomes, [shape(each) for each in task.subtasks]

    events = events_of(workspace)
    replies = Counter()
    for event in events:
        if event.task == "0" and event.type == "replied" and event.stage == "judge":
            replies[event.task, event.stage] = 1  # With no snapshots the files may have changed, so it is asked again.
        elif isinstance(event, ev.Replied):
            names = [each.name for each in event.reply.message.calls]
            replies[event.task, event.stage] += names != ["read_file"]
        elif isinstance(event, ev.CallFinished) and event.name == "read_file" and "entry" not in event.output:
            replies[event.task, "execute"] -= 1  # It looked and found nothing, so it rightly asks once more.
    return {
        "status": result.status,
        "answer": result.answer,
        "tasks": [shape(task) for task in result.tasks],
        "created": result.files and result.files.created,
        "files": {path.name: path.read_text() for path in workspace.iterdir()},
        "finished": Counter(event.task for event in events if isinstance(event, ev.TaskDone) and event.task != "0"),
        "replies": replies,
    }


# The long run: each subtask reads ten pages of 1 KB, and the last reports what the first one found.
PAGES = 10
FOUND = "the code is 7391"


@tool(side_effects=False)
async def page(number: int) -> str:
    """Read one page."""
    return (f"Page {number} has nothing new to say. " * 40)[:1024]


def long_plan(length):
    return plan(*(subtask(f"part {number}", file("input.txt")) for number in range(1, length + 1)))


def long_script(length):
    def execute(seen):
        number, step = int(task_name(seen).split()[1]), turn(seen)
        if step < PAGES:
            return call("page", number=number * PAGES + step)
        if number < length:
            return submit((FOUND if number == 1 else f"part {number} is read").ljust(200, "."))
        return call("recall", id="1") if step == PAGES else submit(f"Part 1 said: {seen.last}")

    return script(execute=execute)
