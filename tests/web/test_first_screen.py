"""In a real browser: what a person sees on coming back to a run, and where each line leads."""

import re
import threading

import pytest

import branchwork
from branchwork.testing import Raw, ScriptedModel, ScriptedServer, call
from tests.branches.support import commit_all, writes
from tests.findings.hunting import fault, verdict
from tests.report import overnight
from tests.scripts import by_task, script, split, stage, steps, submit, subtask, write
from tests.web.support import PATIENCE, opened, press, row, serving, status

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def test_a_night_with_failures_shows_them_at_once_and_each_leads_to_its_place(page, workspace):
    result = overnight.work(workspace, model=ScriptedModel(overnight.night()))
    with serving(workspace) as client:
        page.goto(f"{client.url}#/runs/{result.run_id}")
        expect(page.locator(".summary")).to_contain_text(re.compile("4 caveats.*40 of 48 done.*4 failed.*4 skipped"))
        for width, height in ((390, 844), (1280, 800)):
            page.set_viewport_size({"width": width, "height": height})
            for said in (*overnight.FAILING, *overnight.NEEDS, "tests/expected.txt"):
                expect(page.locator(".glance button", has_text=said)).to_be_in_viewport(ratio=0.99)
            assert page.locator("main").evaluate("main => main.scrollWidth - main.clientWidth") == 0
        expect(row(page, "1 Accounts, done")).to_have_attribute("aria-expanded", "false")
        expect(row(page, "3.7 Cart export, failed")).to_be_in_viewport()

        details = region(page, "Details")
        details.get_by_role("link", name="Activity").click()
        expect(details.locator(".steps li").first).to_be_in_viewport()
        for line, said in (("1 concern", overnight.CONCERN), ("Not examined", "Two carts"), ("1 unconf", "hashes")):
            region(page, "Caveats").get_by_role("button", name=line).click()
            expect(details.locator("section li", has_text=said).first).to_be_in_viewport()
        expect(details.locator("#part-findings .tag")).to_have_text(["concern", "fixed"])
        expect(details.locator(".notes")).to_contain_text("Sessions live in Redis")

        region(page, "Failed").get_by_role("button", name="6.6 Reports updates").click()
        expect(row(page, "6.6 Reports updates")).to_be_in_viewport()
        expect(details.locator("pre.bad")).to_contain_text("TimeoutError")
        page.goto(f"{client.origin}/#/runs/{result.run_id}/1.8")
        expect(row(page, "1.8 Accounts docs")).to_be_in_viewport()
        row(page, "3 Cart, failed").click()
        expect(details.locator(".tag").last).to_have_text("not judged")
        assert page.faults == []


def test_a_weakened_check_stands_beside_done(page, workspace):
    overnight.prepare(workspace)
    work = steps(write("tests/expected.txt", "200\n"), write("long.txt", "line\n" * 500), submit())
    with opened(page, workspace, script(plan=split(subtask("A")), execute=work), checks=[overnight.CHECK]):
        expect(status(page)).to_have_text("done")
        expect(page.locator(".summary")).to_contain_text("caveat")
        expect(region(page, "Caveats").get_by_text("do not pass with the original")).to_be_in_viewport(ratio=0.99)


def test_an_unverified_run_says_why(page, workspace):
    story = script(plan=split(subtask("A", {"run": "true"})), judge="")
    result = branchwork.run("Go", model=ScriptedModel(story), workspace=workspace, checks=["true"], rounds=0)
    with serving(workspace) as client:
        page.goto(f"{client.url}#/runs/{result.run_id}")
        expect(status(page)).to_have_text("unverified")
        region(page, "Caveats").get_by_role("button", name="Unverified").click()
        expect(page.locator("#part-unverified .text")).to_have_text(result.message)
        expect(page.get_by_role("heading", name="Answer, unverified")).to_be_attached()


def test_the_tree_follows_the_work_and_an_outage_is_shown_while_it_lasts(page, workspace):
    over, ended = threading.Event(), threading.Event()

    def last(_):
        return ended.wait(PATIENCE) and submit() if over.is_set() else Raw(503, "down", {"retry-after": "2"})

    names = [f"Step {number}" for number in range(1, 31)]
    plan = split(*(subtask(name, {"run": "true"}) for name in names))
    story = script(plan=plan, execute=lambda seen: last(seen) if seen.task == "30" else submit())
    with opened(page, workspace, story):
        expect(region(page, "At work")).to_contain_text(re.compile("30 Step 30.*Trying again in 2 s"))
        expect(row(page, "30 Step 30, working")).to_be_in_viewport()
        over.set(), ended.set()
        expect(status(page)).to_have_text("done")
        expect(page.locator(".glance")).to_be_hidden()


def test_assumptions_are_confirmed_and_corrected_in_the_review(page, workspace):
    story = script(plan=split(subtask("A"), assumptions=["Sums are in euros", "Years start in May"]))
    with opened(page, workspace, story, review=True) as (client, run):
        press(page, "Confirm A1")
        expect(page.locator(".question .assumptions .hint")).to_have_text(["confirmed", "assumed"])
        expect(page.locator(".editing")).to_have_attribute("aria-busy", "false")
        press(page, "Correct A2")
        page.get_by_label("What is right").fill("They start in April")
        press(page, "Send")
        expect(page.get_by_role("dialog")).to_be_hidden()
        press(page, "Accept plan")
        expect(status(page)).to_have_text("done")
        expect(page.locator("#part-assumptions .hint")).to_have_text(["confirmed", "corrected"])
        assert client.get(f"/runs/{run}")["result"]["assumption_details"][1]["correction"] == "They start in April"
        assert page.faults == []


def test_a_backlog_on_a_branch_counts_its_items_lists_its_commits_and_skips_one(page, repo, put):
    put("tasks.md", "# Letters\n\n- [x] old\n- [ ] a\n- [ ] b\n- [ ] c\n")
    commit_all(repo)
    work = by_task(a=writes("a"), b=steps(write("broken.txt"), submit(success=False)), c=writes("c"))
    story = script(execute=work, refine=call("REFINE_SUBMIT", blocked="Which key?"))
    with ScriptedServer(story) as model, serving(repo, model) as client:
        page.goto(client.url)
        page.locator("#goal").fill("For later")
        page.get_by_label("A backlog").check()
        page.get_by_label(re.compile("^File")).fill("tasks.md")
        page.get_by_label("After each item").fill("test ! -e broken.txt")
        page.get_by_label(re.compile("^Branch")).fill("night")
        press(page, "Start run")
        expect(page.locator(".progress li")).to_have_text(["2 of 3 items of tasks.md done", "1 failed"])
        press(page, "on the branch night")
        expect(page.locator(".commits > li")).to_contain_text(["night", "subtask 1", "subtask 3", "not on the branch"])
        press(page, "Skip the subtask")
        press(page, "Skip it")
        expect(status(page)).to_have_text("done")
        expect(page.locator(".progress li")).to_have_text(["2 of 3 items of tasks.md done", "1 dropped"])
        page.evaluate("location.hash = '#/new'")
        expect(page.locator("#goal")).to_have_value("For later")
        expect(page.get_by_label(re.compile("^Branch"))).to_have_value("")
        assert page.faults == []


def test_a_review_is_started_from_the_form_and_lists_its_findings(page, repo, put):
    put("sum.py", "def total(): return 0\n")
    story = script(judge=verdict(fault("The total is always 0", "grep 1 sum.py"), not_examined="Large sums"))
    with ScriptedServer(story) as model, serving(repo, model) as client:
        page.goto(client.url)
        page.get_by_label("A review of a change").check()
        press(page, "Start review")
        expect(status(page)).to_have_text("failed")
        expect(region(page, "Failed").get_by_role("button")).to_have_text(["F1 The total is always 0"])
        region(page, "Failed").get_by_role("button").click()
        expect(page.locator("#part-findings pre")).to_contain_text("$ grep 1 sum.py")
        expect(region(page, "Caveats")).to_contain_text("Large sums")
        assert {stage(seen) for seen in model.requests} == {"judge"} and page.faults == []
