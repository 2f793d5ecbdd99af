"""The first screen of a run, and the figures that every front end shares."""

import branchwork
from branchwork.cli import main
from branchwork.config.sources import default_home
from branchwork.data_structure.text import searchable
from branchwork.journal import undo
from branchwork.journal.records import Records
from branchwork.report.overview import overview
from branchwork.testing import ScriptedModel, call
from tests.report import overnight
from tests.scripts import by_task, file, script, split, steps, submit, subtask, write

ASK = steps(write("b"), call("ask_human", question="Which colour?"), submit())
TWO = {"plan": split(subtask("A", file("a")), subtask("B", file("b")))}


def model(b=ASK):
    return ScriptedModel(script(**TWO, execute=by_task(A=steps(write("a"), submit()), B=b)))


def stored():
    with Records(default_home()) as records:
        [run] = records.runs()
        return run, records.result(records.state(run.id))


def test_a_night_with_failures_names_their_causes_and_what_weakens_it(workspace):
    result = overnight.work(workspace, model=ScriptedModel(overnight.night()))
    seen = overview(result)
    assert (seen.status, str(seen.progress)) == ("failed", "40 of 48 subtasks done, 4 failed, 4 skipped")
    assert [each.task for each in seen.failed] == ["3.7", "4.7", "5.7", "6.6"]
    assert all(said in each.detail for said, each in zip(overnight.FAILING.values(), seen.failed, strict=True))
    assert [each.task for each in seen.skipped] == ["3.8", "4.8", "6.7", "6.8"]
    assert [each.kind for each in seen.weakened] == ["warning", "concerns", "not_examined", "assumptions"]
    assert "tests/" in seen.weakened[0].title
    assert seen.findings == {"fixed": 1, "concern": 1} and not seen.needs_you and not seen.at_work
    cart = result.tasks[2]
    assert cart.total_usage.calls == cart.usage.calls + sum(each.usage.calls for each in cart.subtasks) > 16


def test_a_run_is_undone_until_its_changes_are_brought_back(workspace):
    branchwork.run("Go", model=model(steps(write("b"), submit())), workspace=workspace)
    assert main(["undo", "--task", "2", "-C", str(workspace)]) == 0
    run, result = stored()
    assert (run.undone, overview(result).status, [each.undone for each in result.tasks]) == ("partly", "done", [0, 1])
    assert main(["undo", "-C", str(workspace)]) == 0
    run, result = stored()
    assert (run.undone, result.status, overview(result).status) == ("wholly", "done", "undone")
    assert main([*result.undos[0].way_back.split()[1:], "--yes"]) == 0
    run, result = stored()
    assert (run.undone, overview(result).weakened) == (None, ())


def test_a_paused_run_that_was_undone_and_resumed_is_not_undone(workspace):
    class Answers:
        async def respond(self, question, run):
            return branchwork.Response(action="reply", text="Teal")

    paused = branchwork.run("Go", model=model(), workspace=workspace, ask=True)
    assert [str(each) for each in overview(paused).needs_you] == ["Answer a question: Which colour?"]
    assert main(["undo", "-C", str(workspace)]) == 0
    assert (stored()[1].undone, overview(stored()[1]).status) == ("wholly", "paused")
    result = branchwork.resume(model=model(), workspace=workspace, human=Answers())
    assert (result.status, result.undone, stored()[0].undone) == ("done", None, None)


def test_files_and_lines_are_counted_from_the_snapshots(workspace, put):
    put("b", "".join(f"an old line of some length, number {n}\n" for n in range(1_500)))
    change = "sed -i.bak s/old/new/ b; rm b.bak; for n in $(seq 14); do seq 9000 > a$n.csv; done"
    run = branchwork.run("Go", model=model(steps(call("shell", command=change), submit())), workspace=workspace)
    with Records(default_home()) as records:
        files = undo.file_diffs(records.home, records.state(run.run_id)).files
    assert sorted((each.added, each.removed) for each in files) == [(1, 0), (1_500, 1_500), *[(9_000, 0)] * 14]


def test_search_ignores_case_and_accents():
    assert searchable("Zürich, Zu\u0308rich, ŁÓDŹ, Straße, İzmir") == "zurich, zurich, lodz, strasse, izmir"
