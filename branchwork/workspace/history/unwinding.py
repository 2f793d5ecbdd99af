"""Taking some changes out of a workspace, and keeping those that came between and after them."""

from collections.abc import Mapping, Sequence

from branchwork.workspace.history.merging import LARGEST_TEXT, Clash, Conflict, replay
from branchwork.workspace.history.state import Kept, State
from branchwork.workspace.history.store import Store


def net(store: Store, spans: Sequence[tuple[State, State]]) -> tuple[State, State, list[Conflict]]:
    """The workspace at the end of the spans as it would be without them, and as it was: their changes as one."""
    if not spans:
        return State(), State(), []
    (state, last), conflicts = spans[-1], []
    if len(spans) > 1:
        state = last
        for before, after in reversed(spans):
            state, found = replay(store, state, after, before)
            conflicts += found
    return state, last, conflicts


def take_back(
    store: Store, present: State, spans: Sequence[tuple[State, State]], refused: Mapping[str, str]
) -> tuple[State, list[Conflict], list[str]]:
    """`present` without what changed within the spans, the conflicts, and the files that are as a person left them.

    `refused` has the `version` of each file for which they were told to take the changes out by hand.
    """
    before, after, earlier = net(store, spans)
    target, later = replay(store, present, after, before)
    conflicts, by_hand = {each.path: each for each in later}, []
    for each in earlier:  # These hold the person's own edits too, which `before` lacks.
        now = present.files.get(each.path)
        if target.files.get(each.path) != now:
            clashes = tuple(clash._replace(ours=_text(store, now)) for clash in each.clashes)
            if each.path not in refused or not _is_settled(clashes, refused[each.path] != version(present, each.path)):
                conflicts.setdefault(each.path, each)
                refused = {path: told for path, told in refused.items() if path != each.path}
            else:
                conflicts[each.path] = each._replace(clashes=clashes, rest=now)
    for path in conflicts.keys() & refused.keys():
        each = conflicts[path]
        if _is_settled(each.clashes, refused[path] != version(present, path) or path not in present.files):
            del conflicts[path]
            target.files.pop(path, None)
            target.skipped.pop(path, None)
            target.files |= {path: each.rest} if each.rest else {}
            by_hand += [] if each.clashes and all(map(_is_out, each.clashes)) else [path]
    return target, list(conflicts.values()), by_hand


def version(state: State, path: str) -> str:
    return state.files[path].blob if path in state.files else ""


def _is_settled(clashes: Sequence[Clash], edited: bool) -> bool:
    """No merge can tell, since the person's lines still touch those that were changed."""
    if any(_stands(clash) for clash in clashes):
        return False
    return edited or (bool(clashes) and all(map(_is_out, clashes)))


def _stands(clash: Clash) -> bool:
    now, changed, original = map(_lines, clash)
    return bool(changed - original) and changed - original <= now


def _is_out(clash: Clash) -> bool:
    now, changed, original = map(_lines, clash)
    return now.isdisjoint(changed - original) and original - changed <= now


def _lines(text: bytes) -> set[bytes]:
    return set(map(bytes.strip, text.splitlines())) - {b""}


def _text(store: Store, kept: Kept | None) -> bytes:
    return store.read(kept.blob) if kept and kept.size <= LARGEST_TEXT else b""
