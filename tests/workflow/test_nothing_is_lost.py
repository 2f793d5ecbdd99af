"""Runs and a user edit at random, and runs and undos are killed at random."""

import random
from contextlib import suppress

import pytest

from branchwork.config import disk
from branchwork.config.sources import default_home
from branchwork.data_structure.run import events as ev
from branchwork.journal import undo
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel, call
from branchwork.workflow.runner import Retry
from tests.scripts import script, steps, submit, subtask
from tests.workflow.playing import Killed
from tests.workflow.scenarios import events_of, plan, resume, start

NAMES = ("a", "b", "app.db", "data/c", "data/deep/d")


class Game:
    def __init__(self, workspace, seed):
        self.workspace, self.random = workspace, random.Random(seed)
        self.seen, self.edits = set(), 0

    def contents(self):
        return {path.read_text() for path in self.workspace.rglob("*") if path.is_file()}

    def edit(self) -> str:
        """Change a file at random."""
        path, other = (self.workspace / name for name in self.random.sample(NAMES, 2))
        kind = self.random.choice(["write", "append", "prepend", "delete", "move"]) if path.exists() else "write"
        self.edits += 1
        for each in (path, other):
            each.parent.mkdir(parents=True, exist_ok=True)
        if kind in ("delete", "move"):
            path.unlink() if kind == "delete" else path.replace(other)
        else:
            old, line = "" if kind == "write" else path.read_text(), f"edit {self.edits}\n"
            path.write_text(line + old if kind == "prepend" else old + line)
        return kind

    def user_edits(self):
        """The user's own overwrites are not Branchwork's to keep, so only what stands after them counts."""
        standing = self.contents()
        for _ in range(self.random.randrange(3)):
            self.edit()
        self.seen -= standing - self.contents()
        self.seen |= self.contents()

    def on_event(self, event, state):
        self.seen |= self.contents()
        if isinstance(event, ev.Replied) and self.random.random() < 0.2:
            self.user_edits()
        if self.random.random() < 0.04:
            raise Killed

    def drive(self, how, **more):
        model = ScriptedModel(script(execute=steps(call("edit"), call("edit"), submit())))
        with suppress(Killed):
            how(workspace=self.workspace, model=model, tools=[self.edit], on_event=self.on_event, **more)

    def move(self, records):
        state = records.state(records.find(None, self.workspace))
        task = self.random.choice(sorted(state.snapshots_before) or [None])
        choice = self.random.choice(["go on", "go on", "undo", "revert"])
        if choice == "go on" or not task:
            self.drive(resume, retry=Retry(task, revert=self.random.random() < 0.5) if state.ended else None)
        else:
            getattr(undo, choice)(records, state, task)


def dying(function, game):
    def act(path, *more):
        if path.is_relative_to(game.workspace) and game.random.random() < 0.15:
            raise Killed
        return function(path, *more)

    return act


@pytest.mark.parametrize("seed", range(8))
def test_all_that_ever_stood_in_the_workspace_between_steps_can_be_had_again(workspace, put, monkeypatch, seed):
    put(".gitignore", "*.db\ndata/\n")
    game = Game(workspace, seed)
    game.user_edits()
    game.drive(start, goal=plan(*(subtask(name, "it is done") for name in "abc")))
    with Records(default_home()) as records:
        with monkeypatch.context() as patch:
            for name in ("replacing", "remove"):
                patch.setattr(disk, name, dying(getattr(disk, name), game))
            for _ in range(8):
                game.user_edits()
                with suppress(Killed, undo.Conflicts):
                    game.move(records)
        state, found = records.state(records.find(None, workspace)), game.contents()
        for snapshot in {id for event in events_of(workspace) for id in ev.snapshots_in(event)}:
            assert not undo.revert(records, state, snapshot=snapshot).failed
            found |= game.contents()
    assert len(game.seen) > 3 and not game.seen - found
