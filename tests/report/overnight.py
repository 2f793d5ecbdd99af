"""A scripted night of 48 subtasks, of which 4 fail and 4 are skipped, with findings and a weakened check."""

import branchwork
from branchwork.testing import call
from tests.findings.hunting import MET, fault, verdict
from tests.scripts import file, script, split, steps, submit, subtask, turn, verdicts, write

GOAL = "Move the shop's API from Flask to FastAPI, and keep every route's behaviour"
AREAS = ["Accounts", "Catalogue", "Cart", "Orders", "Payments", "Reports"]
PARTS = ["models", "schemas", "listing", "search", "creation", "updates", "export", "docs"]
FAILING = {
    "Cart export": "AssertionError: the total is 19.99, expected 20.00",
    "Orders export": "UnicodeEncodeError: 'ascii' codec can't encode 'ü'",
    "Payments export": "KeyError: 'STRIPE_KEY'",
    "Reports updates": "TimeoutError: the query took over 30 s",
}
NEEDS = {
    "Cart docs": "Cart export",
    "Orders docs": "Orders export",
    "Reports export": "Reports updates",
    "Reports docs": "Reports updates",
}
QUESTION = "The payment tests need a Stripe test key. Where can I find one, or should they be mocked?"
CHECK = "sh tests/check.sh"
FAULT = "A negative quantity is accepted, and lowers the total"
CONCERN = "Prices are floats, so sums can be a cent off"


def prepare(workspace):
    (workspace / "tests").mkdir()
    (workspace / "tests/check.sh").write_text("grep -qx 200 tests/expected.txt\n")
    (workspace / "tests/expected.txt").write_text("404\n")


def _path(name):
    return f"{name.lower().replace(' ', '/')}.py"


def _leaf(area, part):
    name = f"{area} {part}"
    if name in FAILING:
        milestone = {"description": "Its tests pass", "run": f'echo "{FAILING[name]}"; exit 1'}
    else:
        milestone = file(_path(name))
    return subtask(name, milestone, needs=[NEEDS[name]] if name in NEEDS else [])


def _work(seen):
    name = seen.task_name
    if name == "Accounts models":
        said = {"notes": "Sessions live in Redis, under `sess:`.", "assumptions": ["Old password hashes stay valid"]}
        return steps(write(_path(name)), write("tests/expected.txt", "200\n"), submit(**said))(seen)
    if FAULT in seen.text and name == "Cart creation":
        return submit() if turn(seen) > 2 else write(_path(name), "ok")
    return steps(write(_path(name)), submit())(seen)


def _judge(seen):
    if seen.task_name != "Cart creation":
        return verdicts(seen) if seen.task == "0" else verdict()
    said = MET if FAULT in seen.text else fault(FAULT, "grep ok cart/creation.py")
    return verdict(said, concerns=[CONCERN], not_examined="Two carts changed at once")


def night(asks=False):
    def refine(seen):
        return call("REFINE_SUBMIT", **{"blocked": QUESTION} if asks and "Subtask 5.7 failed" in seen.text else {})

    areas = (subtask(area, needs=[], subtasks=[_leaf(area, part) for part in PARTS]) for area in AREAS)
    return script(plan=split(*areas), execute=_work, judge=_judge, refine=refine)


def work(workspace, **keywords):
    prepare(workspace)
    return branchwork.run(GOAL, checks=[CHECK], workspace=workspace, max_attempts=1, sandbox="none", **keywords)
