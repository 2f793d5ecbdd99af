"""The page in a real browser."""

import re
import threading

import pytest

from branchwork.config.sources import default_home
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.run import events as ev
from branchwork.journal.records import Records
from branchwork.testing import ScriptedServer, call
from tests.models.hosted import speaking
from tests.scripts import by_task, file, script, split, steps, submit, subtask, write
from tests.web.support import PATIENCE, press, row, serving

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script><b>bold</b>"
ASK = steps(call("ask_human", question="Which colour?"), submit())


def test_a_goal_from_its_start_to_its_result(page, workspace):
    seen_failing = threading.Event()
    repair = steps(split(subtask("Part", file("page.html")), subtask("Ask")), call("REFINE_SUBMIT"))
    story = script(
        plan=split(subtask("Hard", file("page.html")), subtask("Needless")),
        execute=by_task(Build=submit(), Part=steps(write("page.html", MARKUP), submit(MARKUP)), Ask=ASK),
        refine=lambda seen: seen_failing.wait(PATIENCE) and repair(seen),
        answer=f"Finished {MARKUP}",
    )
    with ScriptedServer(story) as model, serving(workspace, model) as client:
        page.goto(client.url)
        page.get_by_label("Goal", exact=True).fill(f"Make {MARKUP}")
        assert page.url == f"{client.origin}/"
        page.get_by_label("Review the plan").check()
        page.get_by_label("Allow questions").check()
        press(page, "Start run")

        row(page, "1 Hard, to do").click()
        page.get_by_label("What should change?").fill("half a thought")
        press(page, "Edit")
        page.get_by_label("Name").fill("Build")
        press(page, "Save")
        expect(row(page, "1 Build, to do")).to_be_visible()
        row(page, "2 Needless").click()
        press(page, "Delete")
        expect(row(page, "2 Needless, deleted")).to_be_visible()
        expect(page.get_by_label("What should change?")).to_have_value("half a thought")
        press(page, "Accept plan")
        press(page, "Discard it and accept")

        row(page, "1 Build, failed").click()
        details = page.get_by_role("region", name="Details")
        expect(details.locator(".milestones .is-failed pre")).to_contain_text("page.html does not exist")
        expect(details.locator(".lesson")).to_have_text("The lesson.")
        seen_failing.set()
        expect(row(page, "1 Build, split")).to_be_visible()
        press(page, "Accept plan")

        page.get_by_label("Your answer").fill("Teal")
        page.keyboard.press("Control+Enter")
        row(page, "Goal, done").click()
        expect(details.locator(".result")).to_have_text(f"Finished {MARKUP}")
        expect(details.locator(".tag")).to_have_text("judged by a model")
        expect(page.get_by_role("heading", level=1)).to_have_text(f"Make {MARKUP}")
        assert "Teal" in [seen.last for seen in model.requests]

        row(page, "1.1 Part, done").click()
        page.reload()
        expect(details.locator(".result")).to_have_text(MARKUP)
        expect(details.locator(".tag")).to_have_text("checked by code")
        details.locator(".files").get_by_role("button", name="page.html").click()
        expect(page.get_by_role("dialog").locator("pre")).to_have_text(MARKUP)
        assert page.locator("#app b, #app script, img[onerror]").count() == 0
        with page.expect_download() as download:
            press(page, "Download")
        assert download.value.path().read_text() == MARKUP
        page.keyboard.press("Escape")

        page.get_by_label("History").press("Home")
        expect(page.get_by_role("treeitem")).to_have_count(1)
        press(page, "Back to latest")
        expect(page.get_by_role("treeitem")).to_have_count(5)
        assert page.faults == []


def test_the_keyboard_walks_the_tree_and_updates_keep_focus_and_text(page, workspace):
    typed = threading.Event()
    story = script(
        plan=split(subtask("Ask"), subtask("Slow", needs=[])),
        execute=by_task(Ask=ASK, Slow=lambda _: typed.wait(PATIENCE) and submit()),
    )
    with ScriptedServer(story) as model, serving(workspace, model) as client:
        page.goto(f"{client.url}#/runs/{client.start(ask=True, parallel=2)}")
        answer = page.get_by_label("Your answer")
        answer.press_sequentially("Tel")
        page.keyboard.press("ArrowLeft")
        typed.set()
        expect(row(page, "2 Slow, done")).to_be_visible()
        page.keyboard.type("a")
        expect(answer).to_have_value("Teal")

        page.get_by_role("button", name="Skip the subtask").press("Tab")
        for key, name in [("ArrowDown", "1 Ask"), ("End", "2 Slow"), ("a", "1 Ask"), ("ArrowLeft", "Goal")]:
            page.keyboard.press(key)
            expect(row(page, name)).to_be_focused()
            expect(row(page, name)).to_have_attribute("aria-selected", "true")
        page.keyboard.press("ArrowLeft")
        expect(page.get_by_role("treeitem")).to_have_count(1)
        page.keyboard.press("ArrowRight")
        expect(page.get_by_role("treeitem")).to_have_count(3)
        page.keyboard.press("Enter")
        expect(page.get_by_role("region", name="Details")).to_be_focused()
        page.keyboard.press("Escape")
        expect(row(page, "Goal")).to_be_focused()

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.locator("main").evaluate("main => main.scrollWidth - main.clientWidth") == 0
        assert page.faults == []


def test_a_refused_edit_keeps_its_text_and_a_restart_loses_nothing(page, workspace):
    with ScriptedServer(script(plan=split(subtask("Only")))) as model:
        with serving(workspace, model, max_depth=1) as client:
            page.goto(f"{client.url}#/runs/{client.start(review=True)}/1")
            press(page, "Add inside")
            page.get_by_label("Name").fill("Too deep")
            page.get_by_role("textbox", name="Goal").fill("Go deeper")
            press(page, "Save")
            expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("the limit is 1 (--max-depth)")
            expect(page.get_by_label("Name")).to_have_value("Too deep")
            press(page, "Close")
        expect(page.locator(".connection")).to_contain_text("lost")

        with serving(workspace, model, port=client.port) as client:
            expect(page.locator(".connection")).to_contain_text("restarted")
            page.context.new_page().goto(client.url)
            page.bring_to_front()
            expect(page.locator(".summary .pill")).to_have_text("interrupted")
            press(page, "Resume")
            expect(page.locator(".summary .pill")).to_have_text("needs you")
            press(page, "Accept plan")
            expect(page.locator(".summary .pill")).to_have_text("done")


def test_budgets_approvals_feedback_retry_and_cancel(page, workspace):
    story = script(plan=split(subtask("Write", file("a.txt"))), execute=steps(write("a.txt", "a\u202eb"), submit()))
    with ScriptedServer(story) as model, serving(workspace, model) as client:
        page.goto(f"{client.url}#/runs/{client.start(approve=True, max_tokens=1)}")
        status = page.locator(".summary .pill")
        expect(page.locator(".banner.warn")).to_have_text(re.compile(r"^The budget of 1 tokens is reached[^-]*$"))
        press(page, "Raise budgets")
        page.get_by_label("Token budget").fill("100000")
        page.keyboard.press("Enter")
        expect(page.locator(".question pre")).to_contain_text("content=a\\u202eb")

        press(page, "Pause")
        expect(status).to_have_text("paused")
        press(page, "Give feedback")
        page.get_by_role("textbox", name="Feedback").fill("Be brief")
        press(page, "Send")
        press(page, "Approve")
        expect(status).to_have_text("done")
        expect(page.locator(".steps")).to_contain_text("You gave feedback: Be brief")

        row(page, "1 Write").click()
        press(page, "Retry")
        page.get_by_label("First put the files back").check()
        page.get_by_role("dialog").get_by_role("button", name="Retry").click()
        expect(status).to_have_text("needs you")
        assert not (workspace / "a.txt").exists()
        press(page, "Cancel run")
        press(page, "End the run")
        expect(status).to_have_text("failed")
        assert page.faults == []


def test_a_reply_is_shown_as_text_while_it_comes(page, workspace):
    with speaking(MARKUP) as model, serving(workspace, model) as client:
        page.goto(client.url)
        page.evaluate("run => location.hash = `#/runs/${run}`", client.start())
        expect(page.locator(".coming")).to_have_text(MARKUP)
        assert page.faults == []


def test_a_commands_output_is_shown_while_it_runs(page, workspace):
    waiting = call("shell", command="echo half way; until [ -f go ]; do sleep 0.1; done")
    story = script(plan=split(subtask("A")), execute=steps(waiting, submit()))
    with ScriptedServer(story) as model, serving(workspace, model) as client:
        page.goto(f"{client.url}#/runs/{client.start()}")
        expect(page.locator(".coming")).to_have_text("half way")
        (workspace / "go").touch()
        expect(page.locator(".summary .pill")).to_have_text("done")


def test_a_large_plan_draws_the_rows_that_come_into_sight(page, workspace):
    plan = [{"name": f"Step {number}", "goal": "Do it"} for number in range(1, 201)]
    started = ev.RunStarted(goal="A goal", workspace=str(workspace), limits=Limits(), subtasks=plan)
    with Records(default_home()) as records, serving(workspace) as client:
        records.journal.append(records.journal.lease("abc"), [started])
        page.goto(f"{client.url}#/runs/abc")
        last = row(page, "200 Step 200, to do")
        expect(last).to_have_text("Step 200")
        row(page, "Goal").press("End")
        expect(last.locator(".id")).to_have_text("200")
        expect(last).to_be_focused()
        expect(last).to_be_in_viewport()
