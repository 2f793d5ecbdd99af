"""In a real browser: counts, costs, `undone`, the search, short ids and an answer's Markdown."""

import re

import pytest

import branchwork
from branchwork.config.sources import default_home
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.run import events as ev
from branchwork.journal.records import Records
from branchwork.testing import ScriptedServer, call
from tests.scripts import by_task, file, script, split, steps, submit, subtask, write
from tests.web.support import opened, press, row, serving, status

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect


def running(command, **stages):
    return script(plan=split(subtask("A")), execute=steps(call("shell", command=command), submit()), **stages)


def test_every_changed_file_is_counted_and_opens_however_large_the_diff(page, workspace, put):
    for number in range(5):
        put(f"z{number}.py", "old\n")
    command = "for n in $(seq 14); do seq 9000 > data$n.csv; done; for f in z*.py; do echo new > $f; done"
    with opened(page, workspace, running(command)):
        expect(status(page)).to_have_text("done")
        press(page, "19 files +126,005 −5")
        files = page.locator(".files .file")
        expect(files).to_have_count(19)
        files.last.get_by_role("button", name="Diff").click()
        expect(files.last.locator(".added")).to_have_text("+new")
        press(page, "z4.py")
        expect(page.get_by_role("dialog").locator("pre")).to_have_text("new")
        assert page.faults == []


def test_every_line_of_a_long_file_is_counted(page, workspace, put):
    put("long.txt", "".join(f"an old line that is about fifty characters, {n}\n" for n in range(1_500)))
    with opened(page, workspace, running("sed s/old/new/ long.txt > t; mv t long.txt")):
        expect(page.locator(".files .counts")).to_have_text("+1,500 −1,500")


def test_a_parent_shows_the_cost_of_its_branch(page, workspace):
    story = script(plan=split(subtask("Parent", subtasks=[subtask("A"), subtask("B")])))
    with ScriptedServer(story) as model, serving(workspace) as client:
        prices = {"scripted": {"input": 3, "output": 15}}
        result = branchwork.run("Go", workspace=workspace, base_url=model.url, model="scripted", prices=prices)
        [parent] = result.tasks
        cost = sum(each.usage.cost or 0 for each in (parent, *parent.subtasks))
        page.goto(f"{client.url}#/runs/{result.run_id}/1")
        expect(page.locator(".detail > .facts")).to_contain_text(f"${cost:.4f}")
        assert cost > 2 * (parent.usage.cost or 0)


def test_a_run_that_was_undone_says_so_and_so_does_the_list(page, workspace):
    with opened(page, workspace, running("echo 1 > a.txt")):
        expect(status(page)).to_have_text("done")
        press(page, "Undo changes")
        press(page, "Undo them")
        expect(status(page)).to_have_text("undone")
        expect(page.get_by_role("navigation")).to_contain_text("undone")
        expect(page.get_by_role("heading", name="Changes, undone")).to_be_visible()
        expect(page.get_by_role("button", name="Undo changes")).to_have_count(0)


def test_a_paused_run_that_was_undone_loses_its_banner_once_it_is_resumed(page, workspace):
    work = by_task(A=steps(write("a.txt"), submit()), B=steps(call("ask_human", question="Which?"), submit()))
    with opened(page, workspace, script(plan=split(subtask("A", file("a.txt")), subtask("B")), execute=work), ask=True):
        expect(status(page)).to_have_text("needs you")
        press(page, "Pause")
        expect(status(page)).to_have_text("paused")
        press(page, "Undo changes")
        press(page, "Undo them")
        expect(page.locator(".banner", has_text="taken out")).to_be_visible()
        expect(page.locator(".question")).to_have_count(0)  # Its attempt starts afresh, and would not hear the answer.
        press(page, "Resume")
        page.get_by_label("Your answer").fill("That one")
        press(page, "Answer")
        expect(status(page)).to_have_text("done")
        expect(page.locator(".banner")).to_have_count(0)


def test_a_search_ignores_accents_and_finds_a_run_that_starts_later(page, workspace):
    with opened(page, workspace, script(plan=split(subtask("A"))), goal="Bern") as (client, run):
        client.reaches(run, "done")
        page.get_by_label("Search runs").fill("zurich")
        expect(page.get_by_role("navigation")).to_contain_text("No run matches")
        client.start("Count the trams of Zürich")
        expect(page.get_by_role("navigation").get_by_role("link")).to_have_text([re.compile("Zürich.*done")])


def test_a_short_id_opens_its_run_unless_it_fits_several(page, workspace):
    with Records(default_home()) as records, serving(workspace) as client:
        for run in ("abc111", "abc222"):
            plan = [{"name": "A", "goal": "Do A"}]
            started = ev.RunStarted(goal=f"Goal of {run}", workspace=str(workspace), limits=Limits(), subtasks=plan)
            records.journal.append(records.journal.lease(run), [started])
        page.goto(f"{client.url}#/runs/abc2/1")
        expect(page).to_have_url(re.compile("#/runs/abc222/1$"))
        expect(row(page, "1 A")).to_have_attribute("aria-selected", "true")
        page.goto(f"{client.origin}/#/runs/abc")
        expect(page.get_by_role("alert")).to_contain_text("Several runs' ids start with 'abc'")


def test_an_answer_has_links_pictures_and_task_lists(page, workspace):
    answer = "See http://127.0.0.1:1/a_(b). Or [the notes](my%20notes.md).\n\n![chart](c.svg)\n\n- [x] a\n- [ ] b"
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="40"/>'
    with opened(page, workspace, running(f"echo '{svg}' > c.svg; echo noted > 'my notes.md'", answer=answer)):
        shown = page.locator(".result")
        expect(shown.get_by_role("link")).to_have_attribute("href", "http://127.0.0.1:1/a_(b)")
        expect(shown.get_by_role("img", name="chart")).to_have_js_property("naturalWidth", 90)
        assert [box.is_checked() for box in shown.get_by_role("checkbox").all()] == [True, False]
        press(page, "the notes")
        expect(page.get_by_role("dialog").locator("pre")).to_have_text("noted")
        assert page.faults == []
