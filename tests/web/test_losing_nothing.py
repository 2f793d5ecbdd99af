"""In a real browser: nothing that a person typed is lost, and nothing that was refused takes effect."""

import re
import threading
from contextlib import contextmanager
from itertools import count

import pytest

from branchwork.config.sources import default_home
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.run import events as ev
from branchwork.journal.records import Records
from branchwork.testing import Raw, ScriptedServer, call
from tests.scripts import by_task, file, script, split, steps, submit, subtask, task_name, write
from tests.web.support import PATIENCE, eventually, opened, press, row, serving, status

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

THREE = split(subtask("A", "a holds"), subtask("B"), subtask("C"))
BUSY = "Another run is already working"


@contextmanager
def busy(client, run, workspace):
    eventually(lambda: client.launch(run)["phase"] == "stopped")
    with Records(default_home()) as other, other.hold_run(run):
        pass  # The server's driver has let go of the run, and so of the workspace.
    with Records(default_home()) as other, other.hold_workspace(workspace):
        yield


def dialog_error(page):
    return page.get_by_role("dialog").get_by_role("alert")


def test_two_tabs_keep_both_milestones_see_a_conflict_and_hear_of_an_accepted_plan(page, workspace):
    with opened(page, workspace, script(plan=THREE), "1", review=True) as (client, run):
        other = page.context.new_page()
        other.goto(f"{client.url}#/runs/{run}/1")
        for tab, name in ((page, "first"), (other, "second")):
            press(tab, "Edit")
            press(tab, "Add a milestone")
            tab.get_by_label("Milestone 2").fill(f"{name} holds")
            tab.get_by_label("Name").fill(name)
        press(page, "Save")
        expect(row(other, "1 first")).to_be_attached()
        expect(other.locator(".editing")).to_have_attribute("aria-busy", "false")
        press(other, "Save")
        expect(dialog_error(other)).to_contain_text("Name is now “first”")
        press(other, "Save")
        expect(row(page, "1 second")).to_be_visible()
        expect(page.locator(".milestones .what")).to_have_text(["a holds", "second holds", "first holds"])

        press(other, "Edit")
        other.get_by_label("Name").fill("too late")
        press(page, "Accept plan")
        expect(status(other)).to_have_text("done")
        press(other, "Save")
        expect(dialog_error(other)).to_contain_text("no longer waiting for review")
        expect(other.get_by_label("Name")).to_have_value("too late")


def test_what_showed_an_error_on_a_busy_workspace_has_no_effect(page, workspace):
    story = script(plan=split(subtask("A", file("a.txt"))), execute=steps(write("a.txt"), submit()))
    with opened(page, workspace, story, "1", review=True, approve=True) as (client, run):
        expect(status(page)).to_have_text("needs you")
        press(page, "Pause")
        with busy(client, run, workspace):
            press(page, "Edit")
            page.get_by_label("Name").fill("Renamed")
            press(page, "Save")
            expect(dialog_error(page)).to_contain_text(BUSY)
            press(page, "Close")
            press(page, "Accept plan")
            expect(page.get_by_role("alert")).to_have_text(re.compile(f"^{BUSY}[^`]*$"))
        press(page, "Resume")
        expect(status(page)).to_have_text("needs you")
        expect(row(page, "1 A, to do")).to_be_visible()
        press(page, "Edit")
        press(page, "Save")
        expect(row(page, "1 Renamed, to do")).to_be_visible()
        press(page, "Accept plan")

        expect(page.get_by_role("button", name="Approve")).to_be_visible()
        press(page, "Pause")
        with busy(client, run, workspace):
            press(page, "Approve")
            expect(page.get_by_role("alert")).to_contain_text(BUSY)
        press(page, "Resume")
        expect(status(page)).to_have_text("needs you")
        press(page, "Refuse")
        eventually(lambda: "You refused" in str(client.get(f"/runs/{run}/tasks/1/activity")))
        assert not (workspace / "a.txt").exists()


def test_the_second_of_two_approvals_goes_on_and_feedback_says_that_it_waits(page, workspace):
    plan = split(subtask("A", file("A.txt")), subtask("B", file("B.txt"), needs=[]))
    story = script(plan=plan, execute=lambda seen: steps(write(f"{task_name(seen)}.txt"), submit())(seen))
    with opened(page, workspace, story, approve=True, parallel=2) as (client, run):
        expect(page.locator(".question")).to_have_count(2)
        second = client.get(f"/runs/{run}")["result"]["questions"][1]["task"]
        page.get_by_role("button", name="Approve").nth(1).click()
        expect(row(page, re.compile(f"{second} ., done"))).to_be_visible()

        press(page, "Give feedback")
        page.get_by_role("textbox", name="Feedback").fill("Be brief (--max-steps)")
        page.get_by_role("button", name="Send").dblclick()
        expect(page.locator(".banner", has_text="Your feedback")).to_have_text(
            "Your feedback waits until you respond below: “Be brief (--max-steps)”"
        )
        press(page, "Approve")
        expect(status(page)).to_have_text("done")
        assert str(client.get(f"/runs/{run}/tasks/0/activity")).count("You gave feedback") == 1


def test_the_second_half_of_a_double_click_does_not_approve_the_next_action(page, workspace):
    story = script(plan=split(subtask("A")), execute=steps(write("a.txt"), write("b.txt"), submit()))
    with opened(page, workspace, story, approve=True):
        press(page, "Approve")
        expect(page.locator(".question")).to_contain_text("b.txt")
        page.get_by_role("button", name="Approve").hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        press(page, "Refuse")
        expect(status(page)).to_have_text("done")
        assert [path.name for path in workspace.glob("*.txt")] == ["a.txt"]


def test_the_editor_keeps_a_python_check_and_a_command_cannot_disguise_itself(page, workspace):
    milestones = [{"description": "It adds up", "function": "adds_up"}, {"run": "true \u202e# rm"}]
    milestones.append({"check": "short", "with": {"limit": 3}})
    plan = ({"name": "A", "goal": "Do A", "milestones": milestones},)
    started = ev.RunStarted(
        goal="A goal",
        workspace=str(workspace),
        limits=Limits(review=True),
        subtasks=plan,
        each_subtask=[{"run": "make lint"}],
    )
    asked = ev.Asked(question={"id": "review-0", "kind": "review", "task": "0", "text": "Review the plan."})
    with Records(default_home()) as records, records.hold_run("abc"), serving(workspace) as client:
        records.journal.append(records.journal.lease("abc"), [started, asked])
        page.goto(f"{client.url}#/runs/abc/1")
        expect(page.locator(".tag")).to_have_text(["to be checked by code"] * 4)
        expect(page.locator(".proof code")).to_have_text(["adds_up()", "$ true \\u202e# rm", 'short {"limit":3}'])
        press(page, "Edit")
        page.get_by_label("Milestone 1").fill("The sums agree")
        press(page, "Save")
        (edit,) = eventually(lambda: records.responses("abc"))["review-0"].edits
        assert (edit.milestones[0].description, edit.milestones[0].function) == ("The sums agree", "adds_up")
        assert [(each.check, each.with_) for each in edit.milestones[2:]] == [("short", {"limit": 3})]


def test_buttons_stay_put_and_the_editor_keeps_its_text_and_names_its_fields(page, workspace):
    with opened(page, workspace, script(plan=THREE), "2", review=True):
        down = page.get_by_role("button", name="Move down")
        down.click(trial=True)
        place = down.bounding_box()
        down.click()
        expect(down).to_be_disabled()
        assert down.bounding_box() == place
        page.mouse.click(place["x"] + 10, place["y"] + 10)

        press(page, "Edit")
        page.get_by_label("Name").fill("Half typed")
        page.keyboard.press("Escape")
        page.reload()
        press(page, "Edit")
        expect(page.get_by_label("Name")).to_have_value("Half typed")
        page.get_by_label("Text it must contain").fill("x")
        press(page, "Save")
        expect(dialog_error(page)).to_have_text(re.compile("^Milestone 1: "))
        press(page, "Discard it")
        expect(page.get_by_label("Name")).to_have_value("B")
        press(page, "Close")
        expect(page.get_by_role("treeitem").last).to_have_accessible_name("2 B, to do")


def test_a_refused_budget_or_retry_keeps_its_text_and_says_what_to_do(page, workspace):
    story = script(plan=THREE, execute=submit(success=False))
    with opened(page, workspace, story, max_tokens=1) as (client, run):
        page.locator(".banner").get_by_role("button", name="Raise budgets").click()
        page.get_by_label("Token budget").fill("900000")
        with busy(client, run, workspace):
            page.keyboard.press("Enter")
            expect(dialog_error(page)).to_contain_text(BUSY)
        expect(page.get_by_label("Token budget")).to_have_value("900000")
        page.keyboard.press("Enter")

        row(page, "3 C, skipped").click()
        press(page, "Retry")
        page.get_by_role("dialog").get_by_role("button", name="Retry").click()
        expect(dialog_error(page)).to_contain_text("retry 1 first")
        press(page, "Close")
        row(page, "1 A, failed").click()
        press(page, "Retry")
        page.get_by_label("Note for the model").fill("Try harder")
        with busy(client, run, workspace):
            page.keyboard.press("Control+Enter")
            expect(dialog_error(page)).to_contain_text(BUSY)
        expect(page.get_by_label("Note for the model")).to_have_value("Try harder")


def test_an_interrupted_run_shows_no_work_and_cancelling_it_adds_no_time(page, workspace, monkeypatch):
    plan = ({"name": "A", "goal": "Do A"},)
    started = ev.RunStarted(goal="A goal", workspace=str(workspace), limits=Limits(), subtasks=plan)
    began = ev.Began(task="1", stage="execute", ability="task_execution", briefing={})
    with Records(default_home()) as records, monkeypatch.context() as long_ago:
        long_ago.setattr("time.time", count(1e9, 0.001).__next__)
        records.journal.append(records.journal.lease("abc"), [started, began])
    with serving(workspace) as client:
        page.goto(f"{client.url}#/runs/abc")
        expect(row(page, "1 A, interrupted")).not_to_contain_text("thinking")
        press(page, "Cancel run")
        press(page, "End the run")
        expect(status(page)).to_have_text("failed")
        expect(page.locator(".summary")).to_contain_text("0.0 s")


def test_the_clock_runs_between_events_and_a_blank_answer_is_refused_in_view(page, workspace):
    ticked = threading.Event()
    ask = steps(call("ask_human", question="Which?"), submit())
    story = script(plan=split(subtask("A")), execute=by_task(A=lambda seen: ticked.wait(PATIENCE) and ask(seen)))
    page.set_viewport_size({"width": 360, "height": 400})
    with opened(page, workspace, story, ask=True):
        expect(row(page, "1 A, working")).to_contain_text("thinking")
        expect(page.locator(".summary")).not_to_have_text(page.locator(".summary").text_content())
        ticked.set()
        page.get_by_label("Your answer").fill("  ")
        page.get_by_role("button", name="Answer").evaluate("it => (it.scrollIntoView(), it.click())")
        expect(page.get_by_role("alert")).to_contain_text("The answer is blank")
        expect(page.get_by_role("alert")).to_be_in_viewport()


@pytest.mark.parametrize("way_back", ["link", "history"])
def test_a_start_that_fails_keeps_its_goal_and_checks_through_a_reload(page, workspace, way_back):
    refusing = {"/v1/models": Raw(401, {"error": {"message": "bad key"}})}
    with ScriptedServer([], routes=refusing) as endpoint, serving(workspace, base_url=endpoint.url) as client:
        page.goto(client.url)
        page.get_by_label("Goal", exact=True).fill("A long goal")
        page.get_by_label("Checks").fill("make test")
        press(page, "Start run")
        expect(page.get_by_role("heading", level=1)).to_have_text("The run could not start")
        expect(page.get_by_role("alert")).to_contain_text(re.compile("key|--model"))
        page.reload()
        page.get_by_role("link", name="Back to the form").click() if way_back == "link" else page.go_back()
        expect(page.get_by_label("Goal", exact=True)).to_have_value("A long goal")
        expect(page.get_by_label("Checks")).to_have_value("make test")
        assert page.faults == []


def test_accepting_offers_to_send_typed_feedback_and_a_settled_question_gives_it_back(page, workspace):
    with opened(page, workspace, script(plan=THREE), review=True) as (client, run):
        first = client.question(run)["id"]
        page.get_by_label("What should change?").fill("Do C first")
        press(page, "Accept plan")
        page.get_by_role("dialog").get_by_role("button", name="Send feedback").click()
        expect(page.locator(".revision")).to_contain_text("Do C first")
        expect(status(page)).to_have_text("needs you")

        page.get_by_label("What should change?").fill("And drop B")
        client.post(f"/runs/{run}/respond", question=client.question(run, first)["id"], action="accept")
        expect(page.locator(".banner", has_text="not sent")).to_contain_text("And drop B")
        press(page, "Discard")
        expect(page.locator(".banner", has_text="not sent")).to_have_count(0)
        assert page.faults == []


def test_two_tabs_that_edit_one_milestone_leave_one(page, workspace):
    with opened(page, workspace, script(plan=THREE), "1", review=True) as (client, run):
        other = page.context.new_page()
        other.goto(f"{client.url}#/runs/{run}/1")
        for tab, name in ((page, "first"), (other, "second")):
            press(tab, "Edit")
            tab.get_by_label("Milestone 1").fill(f"{name} holds")
        page.get_by_label("Command that must succeed").fill("true")
        press(page, "Save")
        expect(other.locator(".milestones .what")).to_have_text(["first holds"])
        expect(other.locator(".editing")).to_have_attribute("aria-busy", "false")
        press(other, "Save")
        expect(dialog_error(other)).to_contain_text("Milestone 1 is now “first holds”")
        press(other, "Save")
        expect(page.locator(".milestones .what")).to_have_text(["second holds"])
        expect(page.locator(".proof code")).to_have_text(["$ true"])
