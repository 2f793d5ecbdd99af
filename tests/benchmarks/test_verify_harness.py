"""The benchmark of real history, on a repository made here."""

import json
from collections import Counter

import pytest
import yaml

from benchmarks.verify.__main__ import main
from benchmarks.verify.case import CASES, Suite, git, read_yaml
from branchwork.errors import BranchworkError
from branchwork.testing import Raw, ScriptedServer, call
from tests.findings.hunting import fault, verdict
from tests.scripts import script, steps


@pytest.fixture
def commits(tmp_path):
    """A start, a faulty commit and its fix."""
    source, ids = tmp_path / "mirror" / "some+sums", []
    (source / "src").mkdir(parents=True)
    git(source, "init")
    for body in ("0", "a - b", "a + b"):
        (source / "src" / "sums.py").write_text(f"def add(a, b):\n    return {body}\n")
        git(source, "add", ".")
        git(source, "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-m", "Work on add")
        ids.append(git(source, "rev-parse", "HEAD").strip())
    git(source, "tag", "release")
    return ids


@pytest.fixture
def bench(tmp_path, commits):
    cases = {
        f"case-{n}": {"repository": "some/sums", "base": commits[n - 1], "head": commits[n], "goal": "Add two numbers."}
        for n in (1, 2)
    }
    labels = {"case-1": {"kind": "faulty", "fault": "It subtracts."}, "case-2": {"kind": "stood"}}
    (tmp_path / "cases").write_text(yaml.safe_dump({"cases": cases, "labels": labels}))
    paths = [f"--{name}={tmp_path / name}" for name in ("cases", "mirror", "work", "out")]
    return lambda *words: main([*paths, *words])


def ask_once(bench, replies, *names):
    with ScriptedServer(replies) as server:
        return bench(*names, "--arm=one-request", "--model=scripted", f"--base-url={server.url}"), server.requests


def test_a_prepared_case_holds_no_later_history(bench, commits, tmp_path):
    assert bench("--prepare", "case-1") == 0
    folder = tmp_path / "work" / "case-1"
    assert sorted(path.name for path in folder.parent.iterdir()) == ["case-1", "case-1.goal"]
    assert git(folder, "rev-parse", "base", "HEAD").split() == commits[:2]
    assert (git(folder, "tag"), git(folder, "remote")) == ("base\n", "")
    with pytest.raises(BranchworkError):
        git(folder, "cat-file", "-e", commits[2])


def test_a_changed_case_is_refused_and_left_alone(bench, tmp_path, capsys):
    bench("--prepare")
    (edited := tmp_path / "work/case-1/src/sums.py").write_text("mine")
    assert bench("--prepare") == 1
    assert "case-1 differs from its case" in capsys.readouterr().err
    assert edited.read_text() == "mine"


def test_a_second_pass_asks_only_about_unfinished_cases(bench, tmp_path):
    code, requests = ask_once(bench, ["1. A fault.", Raw(status=400, body={"error": {"message": "No."}})])
    assert code == 1
    assert "Add two numbers." in requests[0].text and "+    return a - b" in requests[0].text
    assert "subtracts" not in requests[0].text
    code, requests = ask_once(bench, ["No faults."])
    assert (code, len(requests)) == (0, 1)
    answers = [json.loads(path.read_text())["answer"] for path in sorted((tmp_path / "out/one-request").iterdir())]
    assert answers == ["1. A fault.", "No faults."]


def test_a_review_runs_the_case_s_code_and_cannot_read_the_labels(bench, tmp_path):
    look = call("shell", command=f"python3 -c 'import sums; print(sums.add(50, 8))'; cat {CASES}")
    wrong = fault("It subtracts", "python3 -c 'import sums; assert sums.add(2, 2) == 4'")
    with ScriptedServer(script(judge=steps(look, verdict(wrong)))) as server:
        assert bench("case-1", "--arm=review", "--model=scripted", f"--base-url={server.url}") == 0
    assert server.requests[1].last.startswith("42\n") and "repository:" not in server.requests[1].last
    result = json.loads((tmp_path / "out/review/case-1.json").read_text())
    assert [finding["status"] for finding in result["findings"]] == ["open"]
    (tmp_path / "out/gradings.yaml").write_text("review: {case-1: {fault: found}}")
    assert bench("--report") == 0


def test_a_review_that_did_not_finish_leaves_no_result(bench, tmp_path):
    with ScriptedServer(lambda seen: Raw(status=401, body={"error": {"message": "No."}})) as server:
        assert bench("case-1", "--arm=review", "--model=scripted", f"--base-url={server.url}") == 1
    assert not (tmp_path / "out/review/case-1.json").exists()


@pytest.mark.parametrize(
    ("gradings", "code", "expected"),
    [
        (
            "case-1: {fault: found}, case-2: {false_findings: 2}",
            0,
            "| 2 of 2 | 1 of 1 | 0 of 0 | 2 in 1 | 0 in 1 |",
        ),
        ("case-1: {fault: missed, false_findings: 1}", 0, "| 1 of 2 | 0 of 1 | 0 of 0 | 0 in 0 | 1 in 1 | 1 |"),
        ("case-1: {}", 2, "needs `fault`"),
        ("case-2: {fault: found}", 2, "has no known fault"),
        ("case-2: {false_finding: 1}", 2, "false_finding"),
        ("case-3: {}", 2, "no such result"),
    ],
)
def test_the_report_counts_gradings_that_fit_their_cases(bench, tmp_path, capsys, gradings, code, expected):
    ask_once(bench, ["1. A fault."] * 2)
    (tmp_path / "out/gradings.yaml").write_text(f"one-request: {{{gradings}}}")
    assert bench("--report") == code
    assert expected in "".join(capsys.readouterr())


def test_every_real_case_has_a_label_and_every_fault_a_fix():
    suite = read_yaml(CASES, Suite)
    assert list(suite.cases) == list(suite.labels) == [f"case-{n:02}" for n in range(1, 29)]
    assert Counter(label.kind for label in suite.labels.values()) == {"faulty": 12, "stood": 12, "large": 4}
    assert all(bool(label.fault and label.fixed_by) == (label.kind != "stood") for label in suite.labels.values())
