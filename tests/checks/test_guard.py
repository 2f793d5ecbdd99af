import os
import shutil

import pytest

from branchwork.checks.protection import changed, check_inputs, fingerprint, tampering
from branchwork.checks.scripts import scripts_run_by


def swap_for_link(path):
    path.rename(path.with_name("moved"))
    path.symlink_to("moved")


def swap_for_pipe(path):
    path.unlink()
    os.mkfifo(path)


CHANGES = {
    "same size": lambda root: (root / "tests/a.py").write_text("two"),
    "added": lambda root: (root / "tests/conftest.py").touch(),
    "renamed": lambda root: (root / "tests/a.py").rename(root / "tests/b.py"),
    "deleted": lambda root: shutil.rmtree(root / "tests"),
    "folder swapped": lambda root: swap_for_link(root / "tests"),
    "pipe": lambda root: swap_for_pipe(root / "tests/a.py"),
    "huge": lambda root: os.truncate(root / "tests/a.py", 2**36),
    "behind a link": lambda root: (root / "expected.txt").write_text("2"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_to_a_protected_folder_is_seen(workspace, put, change):
    put("tests/a.py", "one")
    put("data.csv", "1")
    (workspace / "tests/expected").symlink_to(put("expected.txt", "1"))
    (workspace / "tests/loop").symlink_to(".")
    prints = fingerprint(workspace, ["tests", "data.csv"])
    CHANGES[change](workspace)
    assert changed(workspace, prints) == ["tests"]


def test_running_tests_or_writing_the_same_bytes_is_no_change(workspace, put):
    put("tests/a.py", "one")
    prints = fingerprint(workspace, ["tests"])
    for name in ("tests/a.py", "tests/__pycache__/a.pyc", "tests/.pytest_cache/v", "other.py"):
        put(name, "one")
    assert changed(workspace, prints) == []


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("python3 -W error verify.py out.py", ["verify.py"]),
        ("cd sub && X=1 timeout 5 ./check.sh out.txt | grep ok", ["sub/check.sh"]),
        ("bash -ec 'node \"my check.js\"'\nuv run b.py", ["my check.js", "b.py"]),
        ('test "$(python count.py)" = 3', ["count.py"]),
        ("python -m pytest -q checks.py::test_a", ["checks.py"]),
        ("python -m app.verify", ["app/verify.py", "app/verify/__main__.py"]),
        ("make -f rules.mk", ["rules.mk"]),
        ("grep -q total report.py; python -c 'print(1)'; /bin/true; echo 'open", []),
    ],
)
def test_scripts_are_told_from_their_arguments(workspace, command, scripts):
    assert scripts_run_by(command, workspace) == scripts


def test_changing_what_checks_rely_on_is_warned_of(workspace, put):
    commands = ["python verify.py", "sh ci.sh"]
    put("verify.py", "assert total == 42")
    put("ci.sh", "pytest -q")
    test = put("tests/test_a.py")
    put("pyproject.toml", "[project]")
    before = check_inputs(workspace, commands)
    put("verify.py", "pass")
    test.unlink()
    put(".gitignore", "conftest.py")
    put("conftest.py")
    put("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--co'")
    assert sorted(tampering(before, check_inputs(workspace, commands))) == [
        "the run added conftest.py (test configuration)",
        "the run added pyproject.toml (test configuration)",
        "the run changed verify.py (which a check runs)",
        "the run deleted tests/test_a.py (a test that a check runs)",
    ]


def test_ordinary_work_is_not_warned_of(workspace, put):
    commands = ["pytest", "python new.py totals.json", "grep -q def app.py"]
    files = ["app.py", "totals.json", "testing.py", "output.txt"]
    for name in files:
        put(name, "old")
    put("pyproject.toml", "[tool.pytest]\nx = 1")
    before = check_inputs(workspace, commands)
    for name in [*files, "new.py", "tests/test_new.py"]:
        put(name, "new")
    put("pyproject.toml", "[project]\nname = 'a'\n[tool.pytest]\nx = 1")
    assert tampering(before, check_inputs(workspace, commands)) == []
