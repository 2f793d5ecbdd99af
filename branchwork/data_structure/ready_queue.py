"""One subtask's children, indexed so that a step in a wide plan need not look at them all."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable
from typing import Literal

from branchwork.data_structure.subtask import Subtask

Readiness = Literal["ready", "blocked"]


class ReadyQueue:
    """It holds for as long as the children and their needs stay the same, and none that has ended is reopened."""

    def __init__(self, ids: tuple[str, ...], children: list[Subtask]) -> None:
        self.ids, self.children = ids, children
        self.places = {child: place for place, child in enumerate(ids)}
        self._queues: _Queues | None = None

    def start(self, child: Subtask) -> None:
        if self._queues and self.places[child.id] in self._queues.open:
            self._queues.started.add(self.places[child.id])
        else:
            self._queues = None

    def due(self, most: int, dependencies: Callable[[Subtask], list[Subtask]]) -> list[tuple[Subtask, Readiness]]:
        """In order: all that are under way, the first `most` others that are ready, and as many that are blocked."""
        while True:
            queues = self._queues = self._queues or _Queues(self, dependencies)
            due: dict[int, Readiness] = dict.fromkeys(queues.blocked[:most], "blocked")
            due |= dict.fromkeys([*queues.ready[:most], *queues.started], "ready")
            # Only a child that was due can have ended, so no other needs a look.
            ended = next((place for place in due if _has_ended(self.children[place])), None)
            if ended is None:
                return [(self.children[place], due[place]) for place in sorted(due)]
            if self.children[ended].lost and ended < queues.first_lost:
                self._queues = None
            else:
                queues.end(ended)


class _Queues:
    """The children that have not ended, by place. One that waits is in no queue until what it waits for ends."""

    def __init__(self, queue: ReadyQueue, dependencies: Callable[[Subtask], list[Subtask]]) -> None:
        children = self._children = queue.children
        self.open = {place for place, child in enumerate(children) if not _has_ended(child)}
        self.started = {place for place in self.open if children[place].started}
        self.ready: list[int] = []
        self.blocked: list[int] = []
        self.first_lost = next((place for place, child in enumerate(children) if child.lost), len(children))
        self._first_open = 0
        self._awaited: dict[int, set[int]] = {}
        self._waiters: dict[int, list[int]] = defaultdict(list)
        for place in sorted(self.open - self.started):
            child = children[place]
            needed = [] if child.needs is None else dependencies(child)
            # Once one item too many has failed, the rest would be spent for nothing.
            needs_all = child.needs is None or child.item
            if (needs_all and place > self.first_lost) or any(each.lost for each in needed):
                self.blocked.append(place)
            elif awaited := {queue.places[each.id] for each in needed if not each.finished}:
                self._awaited[place] = awaited
                for each in awaited:
                    self._waiters[each].append(place)
            elif child.needs is not None:
                self.ready.append(place)
        self._advance()

    def end(self, place: int) -> None:
        self.open.remove(place)
        self.started.discard(place)
        self._awaited.pop(place, None)
        for queue in (self.ready, self.blocked):
            if queue[(index := bisect_left(queue, place)) : index + 1] == [place]:
                del queue[index]
        lost = self._children[place].lost
        for waiter in filter(self._awaited.__contains__, self._waiters.pop(place, ())):
            self._awaited[waiter].remove(place)
            if lost or not self._awaited[waiter]:
                del self._awaited[waiter]
                insort(self.blocked if lost else self.ready, waiter)
        self._advance()

    def _advance(self) -> None:
        """The usual subtask needs all before it, so it is ready once it is the first that is open."""
        while self._first_open < self.first_lost and self._first_open not in self.open:
            self._first_open += 1
        first = self._first_open
        if first < self.first_lost and self._children[first].needs is None and self.ready[:1] != [first]:
            self.ready.insert(0, first)


def _has_ended(task: Subtask) -> bool:
    return task.finished or task.lost
