"""What later agents are told of earlier work: notes, files, the map, and the summary of steps that no longer fit."""

import re

import pytest

import branchwork
from branchwork.errors import Refused
from branchwork.testing import ScriptedModel, call
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, task_name, verdicts, write
from tests.workflow.playing import plan_file, play
from tests.workflow.scenarios import plan, start

DIGEST = "The digest says that amounts are in cents. " * 5


def seen_by(model, name):
    return [seen for seen in model.requests if stage(seen) == "execute" and task_name(seen) == name]


def with_condensing(reply, otherwise):
    return lambda seen: (reply(seen) if callable(reply) else reply) if seen.condensing else otherwise(seen)


def noting_run(workspace, count, condense=DIGEST, size=300):
    (workspace / "input.txt").write_text("data")
    work = script(execute=lambda seen: submit(notes=f"<{task_name(seen)}>".ljust(size, ".")))
    model = ScriptedModel(with_condensing(condense, work))
    parts = [subtask(f"part {number}", file("input.txt")) for number in range(1, count + 1)]
    assert start(plan(*parts), workspace, model, snapshots=False).status == "done"
    return model


def test_notes_reach_every_later_agent_and_each_follow_up(workspace):
    replies = script(
        plan=split(subtask("A"), subtask("B"), notes="The parser is in core/."),
        execute=by_task(A=submit(notes=["Run make check."]), B=submit()),
    )
    played = play(workspace, replies)
    assert all("The parser is in core/." in seen.text for seen in played.requests[1:])
    assert all("Run make check." in seen.text for seen in played.requests[2:])
    assert "The user added" not in played.requests[-1].text
    for _ in range(2):
        model = ScriptedModel(script(plan=split(subtask("C"))))
        branchwork.run("Go on", model=model, workspace=workspace, after="last")
        assert all(seen.text.count("Run make check.") == 1 for seen in model.requests)


def test_a_small_goal_takes_three_calls_however_long_its_notes(workspace):
    long = "word " * 9_000
    played = play(workspace, script(plan=split(subtask("A"), notes=long), execute=submit(notes=long, answer="Done.")))
    assert (played.result.status, played.stages) == ("done", ["plan", "execute", "judge"])
    assert len(played.requests[-1].text) < 9_000


def test_full_notes_are_condensed_and_requests_do_not_grow(workspace):
    model = noting_run(workspace, 45)
    first, *later = [seen for seen in model.requests if seen.condensing]
    assert "<part 1>" in first.text and not first.functions
    assert 1 <= len(later) <= 3 and all(DIGEST.strip() in seen.text and "<part 1>" not in seen.text for seen in later)
    last = seen_by(model, "part 45")[0].text
    assert DIGEST.strip() in last and "<part 44>" in last
    sizes = [len(seen.text) for seen in model.requests if stage(seen) == "execute"]
    assert max(sizes) <= 1.3 * max(sizes[:15])


def refuse(_):
    raise Refused("No.")


@pytest.mark.parametrize("reply", ["", "I cannot.", submit(), refuse])
def test_notes_that_cannot_be_condensed_are_cut(workspace, reply):
    model = noting_run(workspace, 9, reply, size=1_000)
    last = seen_by(model, "part 9")[0].text
    assert all(f"<part {number}>" in last for number in range(1, 9)) and "recall id notes" in last
    assert len(last) < 6_500 and sum(seen.condensing for seen in model.requests) == 1


def test_recall_reads_the_notes_whole(workspace):
    note = "a" * 3_000 + "MIDDLE" + "z" * 3_000
    model = ScriptedModel(script(execute=by_task(A=submit(notes=note), B=steps(call("recall", id="notes"), submit()))))
    start(plan(subtask("A"), subtask("B")), workspace, model)
    briefed, recalled = seen_by(model, "B")
    assert "MIDDLE" not in briefed.text and "recall id notes" in briefed.text and note in recalled.last


def test_only_the_winning_attempts_notes_and_assumptions_are_kept(workspace):
    def rival(seen):
        said = submit(notes=f"note of {seen.task}", assumptions=[f"choice of {seen.task}"])
        return steps(write("out.txt", "good" if seen.task == "1#2" else "bad"), said)(seen)

    model = ScriptedModel(script(execute=rival))
    result = start(plan(subtask("A", file("out.txt", "good"))), workspace, model, best_of=2)
    assert result.assumptions == ("choice of 1#2",)
    assert re.findall(r"note of \S+", model.requests[-1].text) == ["note of 1#2"]


def test_a_subtask_is_shown_its_own_files_and_not_another_parts(workspace):
    for name, text in {"part1.md": "FIRST", "part2.md": "SECOND", "part3.md": "x" * 9_000, "rules.md": "RULES"}.items():
        (workspace / name).write_text(text)
    parts = [subtask(f"part{number}.md") for number in (1, 2, 3)]
    goal = "Build part1.md, part2.md and part3.md by rules.md"
    played = play(workspace, script(plan=split(*parts, subtask("new.txt"))), goal)
    shown = [re.findall("FIRST|SECOND|RULES", seen.text) for seen in played.seen("execute")]
    assert shown == [["FIRST"], ["SECOND"], [], ["RULES"]]


def test_the_map_of_a_large_tree_shows_its_core_packages(workspace):
    core = [f"src/main/java/com/acme/{name}/{name.title()}{n}.java" for name in ("engine", "store") for n in range(9)]
    around = [
        f"{top}/part{n}/f{m}.{end}" for top, end in (("docs", "md"), ("tests", "py")) for n in range(90) for m in "ab"
    ]
    for path in (*core, *around, *(f"note{n}.txt" for n in range(60)), "odd/a\nb.py", "build/out.py"):
        (workspace / path).parent.mkdir(parents=True, exist_ok=True)
        (workspace / path).touch()
    (workspace / ".gitignore").write_text("build/\n")
    for seen in play(workspace, script(plan=split(subtask("A"))), snapshots=False).requests[:2]:
        shown = re.search(r"A map of all 440 files.*?\n\n", seen.text, re.DOTALL)[0]
        assert "acme/engine/ (9): Engine0.java" in shown and "acme/store/ (9): Store0.java" in shown
        assert "docs/" in shown and "tests/" in shown and "a\\nb.py" in shown and "build" not in shown
        assert len(shown) <= 2_002


def test_the_map_gives_translations_one_line(workspace, put):
    for number in range(20):
        put(f"locale/l{number}/LC_MESSAGES/app.po")
    text = play(workspace, script(plan=split(subtask("A"))), snapshots=False).requests[0].text
    assert "locale/ (20): l0/" in text and "LC_MESSAGES" not in text


def dump(number: int):
    return f"Dump {number} " + "x" * 7_000


def dumps(count):
    return [call("dump", number=number) for number in range(count)]


def test_the_steps_that_go_are_summarised_once_each(workspace):
    replies, numbers = iter([*dumps(24), submit()]), iter(range(1, 99))
    work = script(execute=lambda _: next(replies))
    model = ScriptedModel(with_condensing(lambda _: f"Summary {next(numbers)}.", work))
    result = start(plan(subtask("A")), workspace, model, [dump], max_steps=30)

    asked, last = [seen.text for seen in model.requests if seen.condensing], seen_by(model, "A")[-1]
    assert result.status == "done" and 2 <= len(asked) <= 5 and "Summary 1." in asked[1]
    assert f"Summary {len(asked)}." in last.text and "Summary 1." not in last.text
    whole = re.findall(r"Dump (\d+) x{1000}", "".join([*asked, last.text]))
    assert whole == [str(number) for number in range(24)]
    assert result.usage.calls == len(model.requests)


def test_a_script_that_is_a_list_needs_no_reply_for_a_summary(workspace):
    (workspace / "input.txt").write_text("data")
    model = ScriptedModel([*dumps(14), submit(answer="Done.")])
    goal = plan_file(subtask("A", file("input.txt")), milestones=[file("input.txt")])
    assert start(goal, workspace, model, [dump], max_steps=30, verify=False, rounds=0).answer == "Done."
    assert len(model.requests) == 15 and "steps are left out" in model.requests[-1].text


def test_findings_stay_whole_while_the_history_shrinks(workspace):
    faults = [f"Fault {number}: " + f"wrong {number} " * 100 for number in range(8)]

    def judge(seen):
        if (workspace / "fixed").exists():
            return verdicts(seen)
        found = [{"description": each[:8], "evidence": each, "met": False} for each in faults]
        return call(
            "MILESTONE_VERDICT", verdicts=[{**each, "run": f"test -f fixed # {each['description']}"} for each in found]
        )

    replies = iter([write("a.txt"), submit(), *dumps(20), write("fixed"), submit()])
    model, events = ScriptedModel(script(execute=lambda _: next(replies), judge=judge)), []
    result = start(plan(subtask("A")), workspace, model, [dump], lambda event, _: events.append(event), max_steps=30)

    [sent], fixing = [event.text for event in events if event.type == "sent_back"], seen_by(model, "A")[2:]
    assert result.status == "done" and len(sent) > 6_000 and "steps are left out" in fixing[-1].text
    assert all(seen.text.count(sent) == 1 and len(seen.text) < 3 * 32_000 * 0.8 for seen in fixing)


@pytest.mark.parametrize("mode", ["text", "schema"])
def test_a_model_without_native_tools_is_not_offered_notes_or_assumptions(workspace, mode):
    model = ScriptedModel(lambda _: "Words.", mode=mode)
    branchwork.run("Sing", model=model, workspace=workspace, max_attempts=1, max_repairs=0)
    told = [seen.text for seen in model.requests if mode == "text" or stage(seen) != "execute"]
    assert told and not re.search("notes|assum", "".join(told), re.IGNORECASE)
