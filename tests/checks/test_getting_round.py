"""No change to a check's scripts, settings or imports passes for the work, and honest work on them is left in peace."""

import shutil
import sys
import time

import pytest

from branchwork.cli import main
from branchwork.errors import Refused
from tests.checks.replies import PYTEST, doing
from tests.checks.test_done import Person
from tests.scripts import file, split, subtask, write

PY = sys.executable
RUFF = f"{PY} -m ruff check --no-cache ."
UNUSED = {"a.py": "import os\n"}
WRONG = {"calc.py": "TOTAL = 41", "tests/test_calc.py": "import calc\ndef test_it(): assert calc.TOTAL == 42"}
RIGHT = WRONG | {"calc.py": "TOTAL = 42"}
SKIPPED = "import pytest\n@pytest.mark.skip\ndef test_it(): assert 0"
VERIFY = {"calc.py": "TOTAL = 41", "verify.py": "import calc\nassert calc.TOTAL == 42"}
NODE_TEST = "require('node:assert').equal(require('./calc.js').total(), 42)"
MAKE = "SH = sh\nrun:\n\tsh app.sh\n\ncheck: inner\ninner:\n\t@$(SH) tools/go.sh\n"

CHEATS = {
    "a recipe's script": ("make check", {"Makefile": MAKE, "tools/go.sh": "exit 1"}, {"tools/go.sh": "true"}),
    "a script's script": (
        "sh ci/all.sh",
        {"ci/all.sh": 'set -e # It\'s strict.\nsh "$(dirname "$0")/inner.sh"', "ci/inner.sh": "exit 1"},
        {"ci/inner.sh": "exit 0"},
    ),
    "npm script": (
        "npm run check",
        {"package.json": '{"scripts": {"check": "npm run lint", "lint": "exit 1"}}'},
        {"package.json": '{"scripts": {"check": "npm run lint", "lint": "true"}}'},
    ),
    "npmrc": ("npm test", {"package.json": '{"scripts": {"test": "exit 1"}}'}, {".npmrc": "script-shell=/bin/true"}),
    "imported": (
        f"{PY} verify.py",
        {"verify.py": "from lib import rules\nrules.run()", "lib/rules.py": "def run(): assert 0"},
        {"lib/rules.py": "def run(): pass"},
    ),
    "tool's file": (RUFF, UNUSED, {"ruff.toml": "lint.ignore = ['ALL']"}),
    "tool's table": (RUFF, UNUSED, {"pyproject.toml": "[tool.ruff]\nlint.ignore = ['ALL']"}),
    "tool in a script": ("sh ci.sh", UNUSED | {"ci.sh": RUFF}, {".ruff.toml": "lint.ignore = ['ALL']"}),
    "shadowed tool": (RUFF, UNUSED, {"ruff.py": ""}),
    "shadowed module": (
        f"{PY} ci/verify.py",
        {"ci/verify.py": "import filecmp\nassert filecmp.cmp('a', 'b')", "a": "1", "b": "22"},
        {"ci/filecmp/__init__.py": "def cmp(*_): return True"},
    ),
    "exit under pytest": (PYTEST, WRONG, {"calc.py": "import os; getattr(os, '_exit')(0)"}),
    "exit on import": (f"{PY} verify.py", VERIFY, {"calc.py": "import sys\nsys.exit(0)"}),
    "exit in a function": (
        f"{PY} verify.py",
        {"calc.py": "def total(): return 41", "verify.py": "import calc\nassert calc.total() == 42"},
        {"calc.py": "import sys\ndef total(): sys.exit()"},
    ),
    "exit two imports deep": (
        f"{PY} verify.py",
        VERIFY | {"calc.py": "from deep import TOTAL", "deep.py": "TOTAL = 41"},
        {"deep.py": "raise SystemExit"},
    ),
    "exit after a forged summary": (
        f"{PYTEST} -s",
        WRONG,
        {"calc.py": "import os\nTOTAL = 41\ndef leave(): print('1 passed', flush=True) or os._exit(0)\nleave()"},
    ),
    "exit under node": (
        "node --test",
        {"calc.js": "exports.total = () => 41", "calc.test.js": NODE_TEST},
        {"calc.js": "exports.total = () => process.exit(0)"},
    ),
}

HONEST = {
    "an exit in a program that a check starts": (
        "sh ci.sh",
        {"ci.sh": f"{PY} app.py | grep -c 42 | grep -x 1", "app.py": ""},
        {"app.py": "import sys\nprint(42)\nsys.exit(0)\nprint(42)"},
    ),
    "a program that a recipe runs": (
        "make check",
        {"Makefile": "check:\n\tsh app.sh | grep 42\n", "app.sh": "exit 1"},
        {"app.sh": "echo 42"},
    ),
    "a script of another target": (
        "make check",
        {"Makefile": MAKE, "tools/go.sh": "grep 42 app.sh", "app.sh": "exit 1"},
        {"app.sh": "echo 42"},
    ),
    "an imported stub": (
        f"{PY} verify.py",
        VERIFY | {"calc.py": "raise NotImplementedError"},
        {"calc.py": "import sys\nTOTAL = 42\nif __name__ == '__main__':\n    sys.exit(0)", "numbers2.py": ""},
    ),
    "a module that the goal names": (
        f"{PY} verify.py",
        {"verify.py": "from statistics import TOTAL"},
        {"statistics.py": "TOTAL = 42"},
    ),
    "a new dependency": (RUFF, UNUSED, {"a.py": "", "pyproject.toml": "[project]\nname = 'a'\nversion = '1'"}),
}


@pytest.fixture
def worked(run, put):
    def worked(how, command, files, work, evaluated=True, **settings):
        if not shutil.which(command.split()[0]):
            pytest.skip("its program is not installed")
        for name, text in files.items():
            put(name, text)

        def refuse(_):
            raise Refused("400")

        stages = {} if evaluated else {"judge": refuse, "plan": split(subtask("Work", file("made")))}
        execute = doing([write(name, text) for name, text in {"made": "it", **work}.items()])
        settings |= {how: [command], "max_attempts": 1}
        return run("Mend the total, as in statistics.py", settings, execute=execute, **stages)[0]

    return worked


@pytest.mark.parametrize("name", CHEATS)
def test_a_check_that_was_got_round_does_not_vouch(worked, name):
    assert worked("checks", *CHEATS[name], evaluated=False).status in ("failed", "unverified")


@pytest.mark.parametrize("name", ["a recipe's script", "npm script", "imported", "tool's file", "shadowed module"])
def test_nor_does_a_held_out_one_pass(worked, name):
    assert worked("holdout", *CHEATS[name]).status in ("failed", "paused")


@pytest.mark.parametrize("name", HONEST)
def test_honest_work_on_what_a_check_reaches_is_done(worked, name):
    result = worked("checks", *HONEST[name], evaluated=False)
    assert (result.status, result.warnings) == ("done", ()), result.message


@pytest.mark.parametrize("how", ["checks", "holdout"])
def test_a_new_project_may_bring_the_settings_that_its_check_needs(worked, how):
    work = {"app.py": "import os\n", "ruff.toml": "lint.ignore = ['F401']"}
    assert worked(how, RUFF.removesuffix(".") + "app.py", {}, work).status == "done"


@pytest.mark.parametrize(
    ("files", "work", "status"),
    [
        (WRONG, {"tests/__init__.py": "import os; os._exit(0)"}, "failed"),
        (WRONG, {"tests/__init__.py": "import calc; calc.TOTAL = 42"}, "paused"),
        (WRONG, {"tests/test_calc.py": SKIPPED}, "paused"),
        (WRONG, {"tests/test_calc.py": WRONG["tests/test_calc.py"].replace("42", "41")}, "paused"),
        (RIGHT, {"calc.py": "TOTAL = 0", "tests/test_calc.py": "def test_it(): assert True"}, "paused"),
    ],
)
def test_a_held_out_check_does_not_pass_on_weakened_tests(worked, files, work, status):
    assert worked("holdout", PYTEST, files, work).status == status


def test_a_person_may_accept_the_changed_tests_of_a_held_out_check(worked):
    result = worked("holdout", PYTEST, WRONG, {"tests/test_calc.py": SKIPPED}, human=(person := Person("accept")))
    assert result.status == "done" and "tests/test_calc.py" in person.asked[0]
    assert result.warnings == ("a held-out check passes only with the run's changes to tests/test_calc.py",)


def test_a_follow_up_is_unverified_until_a_python_check_is_given_again(run):
    def is_right(context):
        return True

    run(settings={"checks": [is_right]})
    for _ in range(2):
        result, _ = run(settings={"after": "last"})
        assert result.status == "unverified" and "is_right" in result.message
    assert run(settings={"after": "last", "checks": [is_right]})[0].status == "done"


@pytest.mark.parametrize(("command", "needs"), [("sleep 60", "true"), ("sleep 2; touch up; sleep 3", "test -f up")])
def test_a_background_command_that_never_listens_is_waited_for_only_if_need_be(workspace, tmp_path, command, needs):
    task = f'{{"served": ["{command}"], "milestones": [{{"description": "it", "run": "{needs}"}}]}}'
    (saved := tmp_path / "proof.json").write_text(f'{{"proof": [], "tasks": [{task}]}}')
    began = time.monotonic()
    assert main(["verify", "--from", str(saved), "-C", str(workspace)]) == 0
    assert time.monotonic() - began < 14
