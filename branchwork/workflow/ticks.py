"""Keeping a task list true: a box is ticked when its item is verified, and by nobody but Branchwork and the user."""

import os
import stat
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from branchwork.config.disk import replacing
from branchwork.config.markdown import boxes
from branchwork.config.markdown.reading import parse_markdown
from branchwork.data_structure.branch import Branch
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.task_list import IN_OWN_FILE, Backlog, BoxName, TaskList
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError
from branchwork.journal.log import Log
from branchwork.workspace.branches.worktree import Worktree
from branchwork.workspace.workspace import Workspace
from branchwork.workspace.writing import Watcher, Writing


def placed(plan: Plan, root: Path, branch: Branch | None) -> Plan:
    """The plan of a new run, whose task list says where it is ticked. What a branch has ticked already is left out."""
    if not isinstance(plan, Backlog):
        return plan
    file, found = Path(plan.task_list.file), dict[str, object]()
    if not branch and file.is_relative_to(root):
        found = {"in_workspace": file.relative_to(root).as_posix()}
    elif branch:
        notice = f"the branch lacks {file.name} or some of its items, so the boxes are {IN_OWN_FILE}"
        found = {"notices": (*plan.task_list.notices, notice)}
        path = file.relative_to(branch.top).as_posix() if file.is_relative_to(branch.top) else ""
        if path and Worktree(branch).repository.ask("ls-tree", branch.base, "--", path):
            copy = Path(branch.worktree, path)
            found["in_workspace"] = Path(os.path.relpath(copy, root)).as_posix()
            with suppress(OSError):
                there = boxes.outline_of(boxes.read(copy))
                plan = _without(plan, [name for box, name in there.names.items() if box.ticked], branch.name)
                if all(there.find(name) for item in plan.task_list.items.values() for name in item.boxes):
                    found |= {"committed": True, "notices": plan.task_list.notices}
    return plan.model_copy(update={"task_list": plan.task_list.model_copy(update=found)})


def _without(plan: Backlog, ticked: Iterable[BoxName], branch: str) -> Backlog:
    task_list = plan.task_list
    outline = boxes.outline_of(task_list.text.encode())
    if not (marks := {box: "x" for box in map(outline.find, ticked) if box and not box.ticked}):
        return plan
    try:
        rest = parse_markdown(boxes.with_marks(task_list.text, marks), task_list.file)
    except UsageError as error:
        raise UsageError(f"with what the branch {branch} has ticked: {error}") from error
    return plan.model_copy(update={name: getattr(rest, name) for name in ("subtasks", "task_list")})


def _read(file: Path) -> bytes | None:
    with suppress(OSError):
        return boxes.read(file)
    return None


def _version(file: Path) -> tuple[int, ...]:
    with suppress(OSError):
        found = file.stat()
        return found.st_ino, found.st_size, found.st_ctime_ns
    return ()


def _is_same(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return False


class Ticks:
    """It watches the workspace in front of `checkpoints`.

    Its own writes lie outside the run's stretches of writing, so a tick is in no subtask's change.
    """

    def __init__(self, log: Log, workspace: Workspace, task_list: TaskList, checkpoints: Watcher) -> None:
        self._log, self._state, self._workspace, self._list = log, log.state, workspace, task_list
        self._checkpoints, self._missed = checkpoints, dict[str, object]()
        self.wrote, self.work_between = checkpoints.wrote, checkpoints.work_between
        start = log.state.start
        self.file = boxes.list_file(task_list, start.workspace, bool(start.branch))
        self._in_reach = task_list.in_workspace and Path(
            os.path.normpath(Path(start.workspace, task_list.in_workspace))
        )

    @asynccontextmanager
    async def during(self, task: str, writing: Writing) -> AsyncIterator[None]:
        """A box whose mark changes while a model's tool runs gets its mark back, unless that writes another file."""
        async with self._checkpoints.during(task, writing):
            file = self._in_reach if writing.kind in ("tool", "agent", "program") else None
            if file and writing.replaces and not _is_same(Path(self._state.start.workspace, writing.replaces), file):
                file = None
            with self._guarding(file or None, task, bool(self._state.start.branch or writing.replaces)):
                yield

    def in_copy(self, root: Path, task: str) -> AbstractContextManager[None]:
        """Around a step there. A model's tick would conflict with Branchwork's on the next line, at the merge."""
        file = Path(os.path.normpath(root / (self._list.in_workspace or os.pardir)))
        return self._guarding(file if file.is_relative_to(root) else None, task, surely_the_models=True)

    @contextmanager
    def _guarding(self, file: Path | None, task: str, surely_the_models: bool) -> Iterator[None]:
        before = _read(file) if file else None
        try:
            yield
        finally:
            if file and before is not None and _read(file) != before:
                self._keep_items(file, before, task, surely_the_models)
                self._put_back(file, before, task)

    def open_failed(self, events: Iterable[ev.Event]) -> None:
        """A check, a background command or a tool that was killed may have ticked them unseen."""
        failed = (each.task for each in events if isinstance(each, ev.TaskFailed | ev.TaskSkipped))
        for task in () if self._list.committed else self._list.items.keys() & set(failed):
            now = boxes.outline_of(_read(self.file) or b"")
            if any(box and box.ticked for box in map(now.find, self._list.items[task].boxes)):
                self.set(task, False)
                self._log.warn(f"subtask {task} was ticked in {self._list.name} and is not done, so it is open again")

    def catch_up(self) -> None:
        """Tick what is done, and untick what is being done again. On a branch, a tick comes with its commit.

        A box that is out of reach, as in a list that the user has stashed, is tried again when the file has changed.
        """
        tree, ticked, missed = self._state.tree, self._state.ticked, self._missed
        for task in () if self._list.committed else self._list.items:
            done = tree[task].status == "done"
            if missed[task] == (done, _version(self.file)) if task in missed else done == (task in ticked):
                continue
            missed.pop(task, None)
            marked, count = self.set(task, done), len(self._list.items[task].boxes)
            if (marked or not count) and done != (task in ticked):  # A retry has to untick even a part.
                self._log.record(ev.Ticked(task=task, ticked=done))
            if marked < count:
                missed[task] = done, _version(self.file)

    def keep_to(self, committed: str, task: str) -> None:
        """Before a commit: ticks that no tool's end showed, such as a check's or a background command's, go too."""
        self._put_back(self.file, committed.encode(errors="replace"), task)

    def belongs_in_commit(self, task: str) -> bool:
        return self._list.committed and task in self._list.items

    def set(self, task: str, ticked: bool) -> int:
        """How many of its boxes are now so. A list that cannot be written costs a warning, and no work."""
        name, own = self._list.name, Path(self._list.in_workspace or self.file)
        if self.file == self._in_reach and any(map(own.is_relative_to, self._state.protected)):
            self._log.warn(f"{name} is protected, so its boxes are not ticked")
            return 0
        try:
            lost = boxes.set_boxes(self.file, self._list.items[task].boxes, ticked)
        except OSError as error:
            self._log.warn(f"a box of {name} could not be marked when its item ended: {error.strerror or error}")
            return 0
        for each in lost if ticked else ():
            self._log.warn(f"this was not in {name} to tick when it was done: {one_line(each.words, 200)}")
        self._workspace.touch()
        return len(self._list.items[task].boxes) - len(lost) * ticked

    def _put_back(self, file: Path, before: bytes, task: str) -> None:
        tree, items = self._state.tree, self._list.items
        verified = {name: tree[each].status == "done" for each, item in items.items() for name in item.boxes}
        own = {name.words for each in self._items_at_work(task) for name in items[each].boxes}
        with suppress(OSError):
            # Agents tick their own item out of habit. Another's tick may have been the user's, who must hear of it.
            if others := [words for words in boxes.put_back(file, before, verified) if words not in own]:
                said = one_line("; ".join(others), 300)
                self._log.warn(f"these boxes of {self._list.name} changed as a model worked, and are put back: {said}")

    def _keep_items(self, file: Path, before: bytes, task: str, surely_the_models: bool) -> None:
        """An item that a model takes off the list, or rewords, could be neither ticked nor seen to be open."""
        tree, name, now, at_work = self._state.tree, self._list.name, _read(file), self._items_at_work(task)
        left = {each: item.boxes for each, item in self._list.items.items() if tree[each].status != "done"}
        is_gone = not os.path.lexists(file)
        # An item may be about the list itself, and the last one may be to file it away.
        if any(name in tree[each].goal for each in at_work) or (is_gone and left.keys() <= at_work):
            return
        if not (lost := boxes.lost(before, now or b"", (box for names in left.values() for box in names))):
            return
        said = one_line("; ".join(box.words for box in lost), 300)
        with suppress(OSError):
            if is_gone or surely_the_models:
                with replacing(file, None if now is None else stat.S_IMODE(file.stat().st_mode)) as draft:
                    draft.write(before)
                self._log.warn(f"{name} is put back as it was, since it lost open items as a model worked: {said}")
                return
        self._log.warn(f"{name} lost these open items, or their words, as a model worked: {said}")

    def _items_at_work(self, task: str) -> frozenset[str]:
        """The subtask, and those that it is a part of."""
        tree = self._state.tree
        path = (tree[task], *tree.ancestors(tree[task])) if task in tree.tasks else ()
        return frozenset(each.id for each in path if each.id in self._list.items)
