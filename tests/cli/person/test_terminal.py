"""The real command, in a pseudo-terminal. Starting it is slow, so each test is a whole sitting."""

import os
import sys
import threading
from pathlib import Path

import pytest

from branchwork import Response
from branchwork.cli import main
from branchwork.config.sources import default_home
from branchwork.journal.records import Records
from branchwork.testing import ScriptedServer, call
from tests.scripts import by_task, script, split, stage, steps, submit, subtask, write

pexpect = pytest.importorskip("pexpect")

REVIEW = "review> "
APPROVE = "no and a reason] "
REOPEN = "type discard: "
LONG_CHECK = "true " + "x" * 300


def new_run(server, *flags):
    return ["run", "The goal", "--base-url", server.url, "--model", "scripted", "--sandbox", "none", *flags]


class Terminal:
    def __init__(self, arguments, workspace, environment):
        words = ["-m", "branchwork", *arguments]
        # A dumb terminal gets each prompt once, where others have it redrawn.
        environment = {**os.environ, "TERM": "dumb", "NO_COLOR": "1", **environment}
        self.child = pexpect.spawn(sys.executable, words, cwd=workspace, env=environment, encoding="utf-8", timeout=60)
        self.child.delaybeforesend = None

    def until(self, prompt):
        self.child.expect_exact(prompt)
        return self.child.before.replace("\r\n", "\n")

    def type(self, *lines, until=REVIEW):
        for line in lines:
            self.child.sendline(line)
        return self.until(until)

    def exit_code(self):
        self.child.expect(pexpect.EOF)
        return self.child.wait()


@pytest.fixture
def terminal(workspace):
    opened = []

    def open_one(arguments, **environment):
        opened.append(Terminal(arguments, workspace, environment))
        return opened[-1]

    yield open_one
    for each in opened:
        each.child.close(force=True)


def latest():
    with Records(default_home()) as records:
        return records.result(records.state(records.runs()[0].id))


def accept_from_elsewhere():
    run = latest()
    with Records(default_home()) as records:
        records.respond(run.run_id, run.questions[0].id, Response(action="accept"))


def test_a_review_by_feedback_direct_edits_and_editor(terminal, tmp_path):
    editor = tmp_path / "my editor"
    editor.write_text(f'#!/bin/sh\nls -l "$1"; sed -f "{tmp_path}/keys" "$1" > "$1.new" && cat "$1.new" > "$1"\n')
    editor.chmod(0o700)

    def edit(keys, line, until=REVIEW):
        (tmp_path / "keys").write_text(keys)
        return screen.type(line, until=until)

    def refine(seen):
        added = call("SUBTASK_ADD", target_subtask_id="2", subtasks=[subtask("Tests")])
        return steps(added, call("REFINE_SUBMIT"))(seen) if "2 more tests" in seen.text else call("REFINE_SUBMIT")

    plan = split(subtask("[bold]A\x1b[2J", {"description": "it holds", "run": LONG_CHECK}), subtask("B"))
    with ScriptedServer(script(plan=plan, refine=refine)) as server:
        screen = terminal(new_run(server, "--review"), VISUAL=str(editor), EDITOR="false")
        screen.child.sendline("")  # An impatient Enter accepts no plan.
        shown = screen.until(REVIEW)
        assert "1 [bold]A" in shown and f"it holds (`{LONG_CHECK}` exits 0)" in shown and "\x1b[2J" not in shown
        assert "move ID POSITION" in screen.type("help")
        assert "changed nothing" in screen.type("delete nothing, please")
        assert "+ 3 Tests" in screen.type("add 2 more tests")
        assert "- 3 Tests" in screen.type("undo")

        assert "no subtask 7" in screen.type("modify 7")
        assert "+ 4 总结" in screen.type("add 2", "总结", "Sum up", "run: true", "")
        assert "- 1 [bold]A" in screen.type("delete 1")
        assert "> 4 总结 (moved)" in screen.type("move 4 1")
        assert "+     goal: Do B well" in screen.type("modify 2", "", "Do B well", "")
        shown = screen.type("split 2", "One", "", "file: a b.txt contains: x", "", "Two", "", "", "")
        assert "milestone: a b.txt contains 'x'" in shown and "+   2.2 Two" in shown
        assert "-   2.1 One" in screen.type("delete 2.1")

        shown = edit("s/name: Two/name: Mine/; s/goal: Two/gaol: Two/", "edit", until=REOPEN)
        assert "-rw-------" in shown and "plan.yaml:16: unknown key 'gaol'; did you mean 'goal'?" in shown
        assert "Refused: no agent" in edit("s/gaol: Two/goal: Two\\\n        ability: flying/", "", until=REOPEN)
        assert "+       name: Mine" in edit("/flying/d", "")
        assert "unchanged" in edit("", "edit")
        assert not [seen for seen in server.requests if stage(seen) == "execute"]
        screen.child.sendline("")
        assert screen.exit_code() == 0
    kept = [task for task in latest().tasks if task.status == "done"]
    assert [(task.id, task.goal) for task in kept] == [("4", "Sum up"), ("2", "Do B well")]
    assert (kept[0].milestones[0].outcome, kept[1].subtasks[1].name) == ("checked", "Mine")


def test_a_review_outlives_its_terminal_and_comes_back_after_a_refinement(terminal, workspace, tmp_path, capsys):
    repair = steps(call("SUBTASK_MODIFY", target_subtask_id="1", name="Easy"), call("REFINE_SUBMIT"))
    execute = by_task(Hard=submit(success=False), Easy=submit())
    with ScriptedServer(script(plan=split(subtask("Hard")), execute=execute, refine=repair)) as server:
        assert main(new_run(server, "--review", "-C", str(workspace))) == 3
        assert "waits for your review" in capsys.readouterr().err

        screen = terminal(["resume"])
        assert "1 Hard" in screen.until(REVIEW)
        shown = screen.type("y")
        assert "Subtask 1 Easy failed, so" in shown and "-     name: Hard\n+     name: Easy" in shown
        screen.child.sendline("leave")
        assert screen.exit_code() == 3

        editor = """sh -c 'echo "# my note" >> "$0"; echo editing; exec sleep 60'"""
        screen = terminal(["resume"], VISUAL="", EDITOR=editor, TMPDIR=str(tmp_path))
        assert "Subtask 1 Easy failed, so" in screen.until(REVIEW)
        screen.type("edit", until="editing")
        accept_from_elsewhere()
        screen.until("Your text is kept in ")
        assert Path(screen.until("\r\n")).read_text().endswith("# my note\n")
        assert screen.exit_code() == 0


def test_a_review_shows_the_planners_reply_and_has_arrow_keys_and_history(terminal):
    refine = call("REFINE_SUBMIT", message="[bold]One is enough.")
    with ScriptedServer(script(plan=split(subtask("A")), refine=refine)) as server:
        screen = terminal(new_run(server, "--review"), TERM="xterm")
        screen.until("review>")
        for keys in ("why oe\x1b[Dn", "\x1b[A step"):
            screen.type(keys, until="  | [bold]One is enough.")
            screen.until("review>")
        screen.child.sendintr()
        assert screen.exit_code() == 130
    assert "why one step" in server.requests[-1].text


def test_assumptions_are_settled_one_by_one(terminal):
    right, plan = "skip or stop] ", split(subtask("A"), assumptions=["[b]ISO dates", "Dollars", "UTF-8", "Tabs"])
    with ScriptedServer(script(plan=plan)) as server:
        screen = terminal(new_run(server, "--review"))
        assert "  A1 [b]ISO dates\n  A2 Dollars" in screen.until(REVIEW)
        assert "no assumption A7" in screen.type("confirm a7")
        assert "A1 [b]ISO dates" in screen.type("assumptions", until=right)
        assert "A1 (confirmed)" in screen.type("y", until=right)
        assert "what is right instead" in screen.type("no", until=right)
        assert "Instead: Euros" in screen.type("Euros", until=right)
        assert "A4 Tabs" in screen.type("skip", until=right)
        screen.type("stop")
        assert "Instead: Spaces" in screen.type("correct A4: Spaces")
        assert "A3 (confirmed)" in screen.type("confirm all")
        screen.child.sendline("y")
        assert screen.exit_code() == 0
    settled = [each.correction or each.status for each in latest().assumption_details]
    assert settled == ["confirmed", "Euros", "confirmed", "Spaces"]


def test_edits_and_output_are_shown_as_they_come(terminal, workspace):
    (workspace / "a.py").write_text("x = 1\n")
    edit = call("edit_file", path="a.py", old="x = 1", new="x = '[red]\x1b[2J'")
    wait = call("shell", command="echo $((6 * 7)) so far; until test -f go; do sleep 0.1; done; seq 100")
    with ScriptedServer(script(plan=split(subtask("A")), execute=steps(edit, wait, submit()))) as server:
        screen = terminal(new_run(server), TERM="xterm")
        screen.until("    -x = 1\r\n    +x = '[red]\\x1b[2J'\r\n")
        screen.until("[1] 42 so far")
        (workspace / "go").touch()
        screen.until("... 96 earlier lines")
        assert screen.exit_code() == 0


def test_questions_and_approvals(terminal, workspace):
    long = "\n".join(f"line {number}" for number in range(200))
    calls = [call("ask_human", question="Which [red]city?"), write("a", long), *map(write, "bcde"), submit()]
    with ScriptedServer(script(plan=split(subtask("A")), execute=steps(*calls))) as server:
        screen = terminal(new_run(server, "--ask", "--approve"))
        assert "Which [red]city?" in screen.until("answer> ")
        assert "Type an answer" in screen.type("", until="answer> ")
        shown = screen.type("Oslo\ny", until=APPROVE)  # The yes comes before its question, so it does not count.
        assert long in shown.replace("    | ", "")
        assert "path=b" in screen.type("", until=APPROVE)
        assert "path=c" in screen.type("no, use tabs", until=APPROVE)

        screen.child.send("half an answ")
        screen.until("half an answ")
        accept_from_elsewhere()
        assert "path=d" in screen.until(APPROVE)
        assert "path=e" in screen.type("y", until=APPROVE)
        screen.child.sendeof()
        assert screen.exit_code() == 3
    assert sorted(path.name for path in workspace.iterdir()) == ["c", "d"]
    assert "Oslo" in server.requests[2].last and server.requests[4].last.count("not run. use tabs") == 1


def test_ctrl_c_offers_to_go_on_change_the_plan_or_stop(terminal):
    working, released = threading.Semaphore(0), threading.Semaphore(0)

    def slow(seen):
        working.release()
        released.acquire(timeout=60)
        return call("list_files")

    def interrupt():
        assert working.acquire(timeout=60)
        screen.child.sendintr()
        screen.until("resume later? ")
        released.release()

    change = steps(call("SUBTASK_MODIFY", target_subtask_id="1", name="Short"), call("REFINE_SUBMIT"))
    with ScriptedServer(script(plan=split(subtask("Long")), execute=slow, refine=change)) as server:
        screen = terminal(new_run(server))
        interrupt()
        screen.child.sendline("g")
        interrupt()
        screen.type("c", until="What should change? ")
        screen.child.sendline("keep it brief")
        interrupt()
        screen.child.sendline("s")
        assert screen.exit_code() == 130
    assert "keep it brief" in next(seen for seen in server.requests if stage(seen) == "refine").text
    assert (latest().status, latest().tasks[0].name) == ("interrupted", "Short")
