"""How quickly the web page responds on a run of 500 subtasks and 20,000 events.

    python benchmarks/web_page.py

The journal is written directly from made-up events, and no model runs. The server is a process of its own. Times in
the browser run from the action to the first frame after its result is in the document. Needs Chromium on PATH.
"""

import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from branchwork.data_structure.limits import Limits
from branchwork.data_structure.messages import Call, Message, Reply, Usage
from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.verdicts import Verdict
from branchwork.journal.records import Records

RUN, GROUPS, LEAVES, EVENTS, SAMPLES = "benchmark", 20, 24, 20_000, 20
CALLS = 13
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SERVE = "import sys; from branchwork.web.server import serve; serve({'home': sys.argv[1]}, False, 0, print)"

# Does `act`, then waits for `selector` to hold `text` and for the next frame.
TIMED = """async ([act, value, selector, text]) => {
  const began = performance.now();
  if (act === "key") document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key: value, bubbles: true }));
  if (act === "slide") {
    Object.assign(document.querySelector("[type=range]"), { value }).dispatchEvent(new Event("input"));
  }
  while (!document.querySelector(selector)?.textContent.includes(text)) await new Promise(requestAnimationFrame);
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - began;
}"""


def story(workspace: Path) -> Iterator[ev.Event]:
    milestones = (Milestone(description="the file is written", file="out.txt"), Milestone(description="it reads well"))
    leaves = tuple(SubtaskSpec(name=f"Step {n}", goal="Do a step. " * 15, milestones=milestones) for n in range(LEAVES))
    groups = tuple(SubtaskSpec(name=f"Part {n}", goal="Do a part.", subtasks=leaves) for n in range(GROUPS))
    yield ev.RunStarted(goal="A very long goal", workspace=str(workspace), subtasks=groups, limits=Limits())
    for group in range(1, GROUPS + 1):
        for leaf in range(1, LEAVES + 1):
            yield from work_on(f"{group}.{leaf}")
        yield ev.TaskDone(task=str(group), result="The part is done.")


def work_on(task: str) -> Iterator[ev.Event]:
    yield ev.Began(task=task, stage="execute", ability="task_execution", briefing={"outline": "the plan " * 200})
    for number in range(CALLS):
        call = Call(id=f"call-{number}", name="shell", arguments={"command": f"python step.py {number}"})
        usage = Usage(calls=1, prompt_tokens=1_500, completion_tokens=60)
        reply = Reply(message=Message(role="assistant", calls=(call,)), usage=usage)
        yield ev.Replied(task=task, stage="execute", ability="task_execution", reply=reply)
        yield ev.CallStarted(task=task, name="shell", summary="shell: python step.py")
        yield ev.CallFinished(task=task, stage="execute", name="shell", output="a line of output\n" * 30, ok=True)
    yield ev.Submitted(task=task, result="The step is done. " * 10)
    verdicts = {0: Verdict(outcome="checked", evidence="it exists"), 1: Verdict(outcome="judged", evidence="it does")}
    yield ev.Checked(task=task, verdicts=verdicts)
    yield ev.TaskDone(task=task, result="The step is done. " * 10)


@contextmanager
def server(home: Path, workspace: Path) -> Iterator[str]:
    command = [sys.executable, "-u", "-c", SERVE, str(home)]
    with subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stdout if (found := re.search(r"http://127\S+", line)))
            yield url
        finally:
            process.terminate()


def opening(page: Page) -> float:
    began = time.perf_counter()
    page.reload()
    page.evaluate(TIMED, ["", "", f"[id='task-{GROUPS}']", ""])
    return (time.perf_counter() - began) * 1_000


def show(what: str, times: list[float]) -> None:
    print(f"{what:42} median {statistics.median(times):6.0f} ms   worst {max(times):6.0f} ms   n={len(times)}")


def measure(page: Page, url: str, records: Records, rest: list[ev.Event]) -> None:
    page.goto(url.replace("/?", "/static/logo.svg?"))  # The browser and the server finish starting, and read no run.
    began = time.perf_counter()
    page.goto(f"{url}#/runs/{RUN}")
    page.evaluate(TIMED, ["", "", ".history p", "Event 20,000"])
    show("open the run, first time", [(time.perf_counter() - began) * 1_000])
    show("reload the page", [opening(page) for _ in range(5)])
    print(f"{page.get_by_role('treeitem').count() - 1} subtasks are in the document")

    page.locator("#task-1").click()
    page.keyboard.press("ArrowRight")  # A finished branch is folded.
    show(
        "arrow key to the next subtask",
        [page.evaluate(TIMED, ["key", "ArrowDown", ".detail h2", f"1.{n + 1}Step"]) for n in range(SAMPLES)],
    )
    places = random.Random(0).sample(range(1, EVENTS), SAMPLES)
    show(
        "slider to a random event",
        [page.evaluate(TIMED, ["slide", str(at), ".history p", f"Event {at:,} of"]) for at in places],
    )

    page.get_by_role("button", name="Back to latest").click()
    lease, delays = records.journal.lease(RUN), []
    for event in rest[:SAMPLES]:
        (stored,) = records.journal.append(lease, [event])
        delays.append(page.evaluate(TIMED, ["", "", ".history p", f"Event {stored.seq:,} of"]))
    show("a new event, from journal to screen", delays)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Records(home := Path(folder, "home")) as records:
        (workspace := Path(folder, "workspace")).mkdir()
        events = list(story(workspace))
        records.journal.append(records.journal.lease(RUN), events[:EVENTS])
        with records.hold_run(RUN), server(home, workspace) as url, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
            measure(browser.new_page(viewport={"width": 1360, "height": 820}), url, records, events[EVENTS:])
            print(f"Chromium {browser.version}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
