import pytest

from branchwork.workspace.history.git import Git
from branchwork.workspace.history.merging import merge
from branchwork.workspace.history.state import Kept


class Texts:
    """A content's name is the content."""

    read, hold = staticmethod(str.encode), staticmethod(bytes.decode)


@pytest.fixture(autouse=True)
def store(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr(Texts, "git", Git(tmp_path / "store", workspace), raising=False)


def files(texts, mode=0o100644):
    return {path: Kept(text, mode, len(text)) for path, text in texts.items()}


def merged(*sides):
    result = merge(*map(files, sides), Texts)
    return {path: kept and kept.blob for path, kept in result.edits.items()}, result.conflicts


def test_changes_to_other_files_and_other_lines_are_merged_and_only_once():
    base = {"both": "1\r\n2\r\n3", "gone": "x", "ours": "x"}
    theirs = {"both": "1\r\n2\r\nthree", "new": "y", "ours": "x"}
    edits = {"both": "one\r\n2\r\nthree", "gone": None, "new": "y"}
    assert merged(base, {"both": "one\r\n2\r\n3", "gone": "x", "ours": "z"}, theirs) == (edits, [])
    assert merged(base, {"both": edits["both"], "new": "y", "ours": "z"}, theirs) == ({}, [])


def test_one_side_may_change_the_mode_and_the_other_the_content():
    result = merge(files({"a": "\0"}), files({"a": "\0"}, 0o100755), files({"a": "\0\0"}), Texts)
    assert result.edits == files({"a": "\0\0"}, 0o100755)


def test_a_conflict_shows_the_lines_that_clash():
    edits, [conflict] = merged({"a": "0\n1\n"}, {"a": "0\n2\n"}, {"a": "0\n3\n"})
    assert (edits, conflict.text) == ({}, "<<<<<<< ours\n2\n||||||| base\n1\n=======\n3\n>>>>>>> theirs\n")


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "reason"),
    [
        ({}, {"a": "1"}, {"a": "2"}, "both sides created"),
        ({"a": "1"}, {"a": "2"}, {}, "deleted"),
        ({"a": "1"}, {}, {"a": "2"}, "deleted"),
        ({"a": "\0\n\n\n"}, {"a": "1\0\n\n\n"}, {"a": "\0\n\n\n2"}, "binary"),
        ({}, {"a/b/c": "1"}, {"a": "2"}, "folder"),
        ({}, {"a": "1"}, {"a/b/c": "2"}, "folder"),
    ],
)
def test_what_cannot_be_merged_is_named_and_has_no_edit(base, ours, theirs, reason):
    edits, [conflict] = merged(base, ours, theirs)
    assert not edits and reason in conflict.reason
