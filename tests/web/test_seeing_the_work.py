"""In a real browser: diffs, files, prompts, Markdown, the list of runs and the planner's replies."""

import re

import pytest

from branchwork.config.sources import default_home
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.run import events as ev
from branchwork.journal.records import Records
from branchwork.testing import ScriptedServer, call
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, write
from tests.web.support import press, row, serving

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

ANSWER = (
    "## Totals\n\nSales are **up**. ![chart](http://127.0.0.1:1/c.png)\n\n| region | sum |\n|-|-|\n| north | `12` |"
)
CHART = '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="40"><rect width="60" height="40"/></svg>'
MENDED = "mended \x1b]hidden\x07"
WORK = script(
    plan=split(subtask("Fix", file("long.txt", "mended")), subtask("Sum", file("sums.csv"))),
    execute=by_task(
        Fix=steps(write("long.txt", "".join(f"line {n}\n" for n in range(300)).replace("line 150", MENDED)), submit()),
        Sum=steps(write("sums.csv", 'region,sum\n"north, far",12\n'), write("chart.svg", CHART), submit()),
    ),
    answer=ANSWER,
)


def test_a_finished_run_opens_on_its_answer_proof_and_diff(page, workspace):
    (workspace / "long.txt").write_text("".join(f"line {n}\n" for n in range(300)))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    with ScriptedServer(WORK) as model, serving(workspace, model) as client:
        run = client.start(checks=["test -f sums.csv"])
        client.reaches(run, "done")
        (workspace / "sums.csv").write_text("later,content\n")
        page.goto(f"{client.url}#/runs/{run}")
        details, dialog = page.get_by_role("region", name="Details"), page.get_by_role("dialog")
        expect(details.get_by_role("heading", level=3)).to_contain_text(["Answer", "Proof", "Changes", "Activity"])
        expect(details.locator(".result strong")).to_have_text("up")
        expect(details.locator(".result td")).to_have_text(["north", "12"])
        press(page, "Copy answer")
        assert page.evaluate("navigator.clipboard.readText()") == ANSWER

        press(page, "sums.csv")
        expect(dialog.get_by_role("cell")).to_have_text(["north, far", "12"])
        expect(dialog.locator("caption")).to_have_text("1 row")
        press(page, "Close")
        press(page, "chart.svg")
        expect(dialog.get_by_role("img")).to_have_js_property("naturalWidth", 90)
        press(page, "Close")

        row(page, "2 Sum").click()
        press(page, "Undo changes")
        press(page, "Undo them")
        expect(dialog.get_by_role("alert")).to_contain_text(re.compile("clash .* sums.csv.*branchwork revert"))
        assert "status of 400" in page.faults.pop()
        press(page, "Close")

        row(page, "1 Fix").click()
        press(page, "1 file +1 −1")
        expect(details.locator(".diff .added")).to_be_in_viewport()
        expect(details.locator(".diff .added")).to_have_text(["+mended \\x1b]hidden\\x07"])
        expect(details.locator(".diff .removed")).to_have_attribute("data-line", "151")
        reply = details.locator(".steps li", has_text="Called SUBTASK_SUBMIT")
        expect(reply.locator(".used")).to_have_text(re.compile(r"[\d,]+ in · \d+ out"))
        reply.locator("summary").click()
        press(page, "What the model was asked")
        expect(dialog.locator("h3")).to_have_text(["system", "user", "assistant", "tool"])
        sent = [seen for seen in model.requests if stage(seen) == "execute"][1].messages
        assert dialog.locator("pre").all_text_contents()[:2] == [message["content"] for message in sent[:2]]
        press(page, "Close")

        with page.expect_download() as download:
            press(page, "Export report")
        assert "2 of 2<small>subtasks" in download.value.path().read_text()
        expect(page.locator(".summary")).to_contain_text("2 of 2 done")

        press(page, "Play")
        expect(page.locator(".history strong")).to_have_text(re.compile(r"Event ([3-9]|1\d) of"))
        press(page, "Back to latest")
        press(page, "Undo changes")
        press(page, "Undo them")
        expect(page.locator(".banner.warn")).to_contain_text("subtask 1 were taken out")
        assert "mended" not in (workspace / "long.txt").read_text()
        assert page.faults == []


def test_the_list_tells_like_goals_apart_and_the_form_starts_clean_or_follows_up(page, workspace):
    with Records(default_home()) as records:
        for number in range(24):
            goal = f"{'Read the long brief and then ' * 9}sum region{number}."
            started = ev.RunStarted(goal=goal, workspace=str(workspace), limits=Limits())
            ended = ev.RunEnded(status="done" if number else "failed")
            records.journal.append(records.journal.lease(f"{number:02}abcdef"), [started, ended])
    with ScriptedServer(script(plan=split(subtask("A")))) as model, serving(workspace, model) as client:
        page.goto(f"{client.url}#/runs/07abcdef")
        runs = page.get_by_role("navigation").get_by_role("link")
        expect(runs.filter(has_text="07abcd")).to_contain_text("region7.")
        press(page, "Follow up")
        expect(page.locator(".banner")).to_contain_text("follows up run 07abcd")
        page.get_by_role("link", name="New run").click()
        expect(page.locator(".banner")).to_have_count(0)
        page.go_back()
        press(page, "Follow up")
        page.get_by_label("Goal", exact=True).fill("One more thing")
        page.get_by_label("Review the plan").check()
        press(page, "Start run")
        expect(page.locator(".summary")).to_contain_text("follows 07abcd")

        page.get_by_role("link", name="New run").click()
        expect(page.get_by_label("Goal", exact=True)).to_have_value("")
        expect(page.get_by_label("Review the plan")).not_to_be_checked()
        page.get_by_label("Filter by status").select_option("Needs you")
        expect(runs).to_have_text([re.compile("One more thing.*needs you")])
        page.get_by_label("Filter by status").select_option("All")
        page.get_by_label("Search runs").fill("REGION21 brief")
        expect(runs).to_have_text([re.compile("21abcd")])
        assert page.faults == []


def test_a_review_shows_the_planners_answer_and_after_a_failure_why_it_asks(page, workspace):
    repair = steps(call("SUBTASK_DELETE", target_subtask_id="1"), call("REFINE_SUBMIT", message="A can go."))
    story = script(
        plan=split(subtask("A", file("a.txt")), subtask("B")),
        refine=lambda seen: "B uses **A**." if "The user says" in seen.text else repair(seen),
    )
    with ScriptedServer(story) as model, serving(workspace, model) as client:
        page.goto(f"{client.url}#/runs/{client.start(review=True)}")
        page.get_by_label("What should change?").fill("Why A first?")
        page.get_by_role("button", name="Send feedback").dblclick()
        card = page.locator(".question")
        expect(card.locator(".revision")).to_have_text("You asked: Why A first?B uses A.The plan is unchanged.")
        expect(card.locator(".actions")).to_have_attribute("aria-busy", "false")
        for number in range(3):
            page.get_by_label("What should change?").fill(f"Why, for time {number}?")
            press(page, "Send feedback")
            expect(card.locator(".revision", has_text=f"time {number}")).to_be_in_viewport(ratio=1)
            expect(card.locator(".actions")).to_have_attribute("aria-busy", "false")
        page.locator(".attention").evaluate("it => it.scrollTo(0, 0)")
        expect(card.locator(".actions")).to_be_in_viewport(ratio=0.9)
        press(page, "Accept plan")
        expect(card).to_contain_text(re.compile("Subtask 1 failed:.*a.txt does not exist.*A can go.*deleted 1 A", re.S))
        assert page.faults == []
