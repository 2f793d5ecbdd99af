import os
import shutil
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from branchwork.errors import JournalError
from branchwork.workspace.history import diff as snapshot_diff
from branchwork.workspace.history import scan as snapshot_scan
from branchwork.workspace.history.snapshots import Changes, Snapshots
from branchwork.workspace.history.store import EMPTY, Store


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def snapshots(home, workspace):
    return Snapshots(home, workspace)


def put(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def picture(root):
    def content(path):
        return os.readlink(path) if path.is_symlink() else None if path.is_dir() else path.read_bytes()

    return {str(path.relative_to(root)): (path.lstat().st_mode, content(path)) for path in root.rglob("*")}


def test_a_restore_brings_back_files_modes_links_and_folders_and_can_be_undone(snapshots, workspace):
    put(workspace, {"a": "1", "private/b": "2", "run.sh": "3", os.fsdecode(b"caf\xe9"): "4"})
    (workspace / "empty").mkdir()
    (workspace / "private").chmod(0o700)
    (workspace / "run.sh").chmod(0o750)
    (workspace / "link").symlink_to("a")
    first, before = snapshots.take(), picture(workspace)
    put(workspace, {"a": "one", "new/deep/c": "5"})
    shutil.rmtree(workspace / "private")
    (workspace / "empty").rmdir()
    (workspace / "run.sh").chmod(0o600)
    (workspace / "link").unlink()
    after = picture(workspace)
    expected = Changes(created=("new/deep/c",), changed=("a", "run.sh"), deleted=("link", "private/b"))
    assert snapshots.changes(first.id, snapshots.take().id) == expected

    restored = snapshots.restore(first.id)
    assert picture(workspace) == before
    assert restored.changes == Changes(expected.deleted, expected.changed, expected.created)
    assert restored.not_kept == ()
    snapshots.restore(restored.saved)
    assert picture(workspace) == after


TREES = st.recursive(
    st.sampled_from([b"", b"x", b"y", "a", "../outside"]),
    lambda inner: st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


def build(path, tree):
    if isinstance(tree, dict):
        path.mkdir()
        for name, inner in tree.items():
            build(path / name, inner)
    elif isinstance(tree, bytes):
        path.write_bytes(tree)
    else:
        path.symlink_to(tree)


@settings(max_examples=25)
@given(st.lists(st.dictionaries(st.sampled_from("ab"), TREES), min_size=2, max_size=2))
def test_files_folders_and_links_may_take_each_others_places(trees):
    with tempfile.TemporaryDirectory() as folder:
        root, outside = Path(folder, "root"), Path(folder, "outside")
        outside.mkdir()
        snapshots = Snapshots(Path(folder, "home"), root)
        build(root, trees[0])
        first, before = snapshots.take(), picture(root)
        shutil.rmtree(root)
        build(root, trees[1])
        assert snapshots.restore(first.id).not_kept == ()
        assert picture(root) == before
        assert picture(outside) == {}


def test_an_empty_workspace_stores_nothing_and_can_be_gone_back_to(snapshots, workspace, home):
    first = snapshots.take()
    assert not home.exists()
    put(workspace, {"a/b": "1"})
    assert snapshots.restore(first.id).changes == Changes(deleted=("a/b",))
    assert picture(workspace) == {}


def test_ignored_files_and_secrets_are_restored_but_packages_and_repositories_are_not(snapshots, workspace, home):
    untouched = [".git/HEAD", "node_modules/a", "env/pyvenv.cfg", "target/CACHEDIR.TAG"]
    put(workspace, {".gitignore": "*.log", "out.log": "old", ".env": "old"} | dict.fromkeys(untouched, "secret"))
    first = snapshots.take()
    put(workspace, dict.fromkeys([*untouched, "out.log", ".env"], "new"))
    restored = snapshots.restore(first.id)
    assert (restored.changes, restored.not_kept) == (Changes(changed=(".env", "out.log")), ())
    assert {(workspace / name).read_text() for name in untouched} == {"new"}


def test_the_largest_files_are_left_out_named_and_never_lost(snapshots, workspace, monkeypatch):
    monkeypatch.setattr(snapshot_scan, "LARGEST_TOTAL", 5)
    put(workspace, {"grows": "1", "shrinks": "123456"})
    first = snapshots.take()
    assert first.skipped == ("shrinks",)
    put(workspace, {"grows": "123456", "shrinks": "1", "new": "123456"})
    before = picture(workspace)
    restored = snapshots.restore(first.id)
    assert restored.not_kept == ("grows", "new", "shrinks")
    assert picture(workspace) == before
    assert snapshots.changes(first.id, restored.saved) == Changes(("new",), ("grows", "shrinks"))


def test_an_ignored_folder_is_the_first_to_be_left_out_and_is_not_taken_for_new(snapshots, workspace, monkeypatch):
    monkeypatch.setattr(snapshot_scan, "MOST_ENTRIES", 6)
    put(workspace, {".gitignore": "data", "data/b": "2", "data/c": "3", "src/deep/a": "1"})
    first, before = snapshots.take(), picture(workspace)
    assert first.skipped == ("data/",)
    shutil.rmtree(workspace / "src")
    restored = snapshots.restore(first.id)
    assert (restored.changes, restored.not_kept) == (Changes(created=("src/deep/a",)), ("data/",))
    assert picture(workspace) == before


def test_a_file_past_the_twenty_thousandth_is_compared_and_restored(snapshots, workspace, monkeypatch):
    monkeypatch.setattr(snapshot_scan, "SETTLED_NS", 0)
    put(workspace, {"many/0": "", "z/deep/last": "old\n"})
    for number in range(1, 20_001):
        os.link(f"{workspace}/many/0", f"{workspace}/many/{number}")
    first = snapshots.take()
    put(workspace, {"z/deep/last": "newer\n"})
    assert snapshots.restore(first.id).changes == Changes(changed=("z/deep/last",))


def test_a_restore_does_not_write_through_a_link_that_it_must_leave(snapshots, workspace, tmp_path):
    put(workspace, {"d/a": "1", "d/e/b": "2"})
    first = snapshots.take()
    plan = snapshots.plan_revert(EMPTY, first.id)
    shutil.rmtree(workspace / "d")
    (tmp_path / "outside").mkdir()
    (workspace / "d").symlink_to(tmp_path / "outside")
    assert len(snapshots.rewind(plan).failed) == 4
    assert picture(tmp_path / "outside") == {}


def test_a_file_written_after_the_plan_was_made_is_left_alone(snapshots, workspace):
    put(workspace, {"a": "1"})
    plan = snapshots.plan_revert(snapshots.save(), EMPTY)
    put(workspace, {"a": "2"})
    assert (snapshots.rewind(plan).not_kept, (workspace / "a").read_text()) == (("a",), "2")


def test_settled_files_are_not_read_again(snapshots, workspace, home, monkeypatch):
    monkeypatch.setattr(snapshot_scan, "SETTLED_NS", -(10**9))
    put(workspace, {"a": "1", "d/e/b": "2"})
    first = snapshots.take()
    monkeypatch.setattr(Store, "add_file", lambda *_: pytest.fail("a file was read"))
    assert Snapshots(home, workspace).take() == snapshots.take() == first
    (workspace / "d/e/b").unlink()
    assert snapshots.changes(first.id, snapshots.take().id) == Changes(deleted=("d/e/b",))


def test_a_rewrite_with_the_same_size_and_time_is_seen(snapshots, workspace):
    ids = set()
    for content in "12345":
        put(workspace, {"a": content})
        os.utime(workspace / "a", (1_000, 1_000))
        ids.add(snapshots.take().id)
    assert len(ids) == 5


def test_threads_agree(snapshots, workspace):
    put(workspace, {f"file{n}": str(n) for n in range(10)})
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: snapshots.take(), range(4)))) == 1


def test_the_leftovers_of_a_killed_process_do_no_harm(snapshots, workspace, home):
    put(workspace, {"a": "1"})
    first = snapshots.take()
    for path in list(home.glob("snapshots/*/objects/*/*")):
        path.rename(f"{path}.lock")
    next(home.glob("snapshots/*/seen.json")).write_text('{"files')
    assert snapshots.take() == first
    put(workspace, {"a": "2"})
    assert snapshots.restore(first.id).changes == Changes(changed=("a",))


def test_a_diff_shows_text_in_any_encoding_and_names_binary_files(snapshots, workspace):
    put(workspace, {"a.csv": "東京の店,1\n".encode("cp932"), "b.png": b"\0\0\0"})
    first = snapshots.take()
    put(workspace, {"a.csv": "東京の店,2".encode("cp932"), "b.png": b"\0\0\1"})
    assert snapshots.diff(first.id, snapshots.take().id) == (
        "diff --git a/a.csv b/a.csv\n--- a/a.csv\n+++ b/a.csv\n@@ -1 +1 @@\n-東京の店,1\n+東京の店,2\n"
        "\\ No newline at end of file\ndiff --git a/b.png b/b.png\nBinary file b.png differs\n"
    )


def test_diffs_of_chosen_paths_count_all_lines_however_they_are_cut(snapshots, workspace):
    put(workspace, {".gitignore": "out/", "src/long": "line\n" * 30_000, "src/gone": "-- a\n++ b\n", "other": ""})
    first = snapshots.take()
    (workspace / "src/gone").unlink()
    put(workspace, {"src/long": "line\n" * 20_000 + "new\n" * 300_000, "out/a": "1\n", "other": "2\n"})
    span = [(first.id, snapshots.take().id)]
    assert [
        (each.path, each.kind, each.added, each.removed) for each in snapshots.file_diffs(span, ["src", "out/a"])
    ] == [
        ("out/a", "created", 1, 0),
        ("src/gone", "deleted", 0, 2),
        ("src/long", "changed", 300_000, 10_000),
    ]
    assert [each.path for each in snapshots.file_diffs(span)] == ["other", "src/gone", "src/long"]


def test_a_diff_is_bounded(snapshots, workspace, monkeypatch):
    monkeypatch.setattr(snapshot_diff, "LONGEST_DIFF", 60_000)
    first = snapshots.take()
    put(workspace, dict.fromkeys("abc", "line\n" * 20_000))
    diff = snapshots.diff(first.id, snapshots.take().id)
    assert len(diff) < 60_000
    assert diff.endswith("+line\n[... the rest of a is cut ...]\n[... 2 more files differ ...]\n")


def test_a_missing_or_damaged_snapshot_is_an_error_and_changes_nothing(snapshots, workspace, home):
    put(workspace, {"a": "1"})
    first = snapshots.take()
    put(workspace, {"a": "2", "b": "3"})
    before = picture(workspace)
    for id in ("0" * 40, "../x"):
        with pytest.raises(JournalError, match="no snapshot"):
            snapshots.restore(id)
    for pack in home.glob("snapshots/*/objects/pack/*.pack"):
        data = pack.read_bytes().replace(zlib.compress(b"1", 1), bytes(9))
        pack.unlink()
        pack.write_bytes(data)
    with pytest.raises(JournalError, match="damaged"):
        snapshots.restore(first.id)
    assert picture(workspace) == before


def test_a_home_that_cannot_be_written_is_an_error(snapshots, workspace, home):
    home.touch()
    put(workspace, {"a": "1"})
    with pytest.raises(JournalError, match="cannot take a snapshot"):
        snapshots.take()
