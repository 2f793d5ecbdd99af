import os

import pytest

from branchwork.errors import ToolError, UsageError
from branchwork.workspace.files.folder import Folder


def test_unsafe_or_missing_workspaces_are_refused(workspace, tmp_path, monkeypatch):
    journal = tmp_path / "journal"
    for root, home, message in [
        (tmp_path / "absent", journal, "not a folder"),
        (workspace, workspace / "journal", "overlaps the journal"),
        (workspace, tmp_path, "overlaps the journal"),
    ]:
        with pytest.raises(UsageError, match=message):
            Folder(root, home)
    monkeypatch.setenv("HOME", str(workspace / "me"))
    with pytest.raises(UsageError, match="your home folder"):
        Folder(workspace, journal)


@pytest.mark.parametrize(("path", "message"), [("absent", "no such file"), ("..", "outside"), ("", "no such file")])
def test_a_protected_path_must_exist_inside(workspace, tmp_path, path, message):
    with pytest.raises(UsageError, match=message):
        Folder(workspace, tmp_path / "journal", [path])


def test_no_path_leads_out(space, workspace, tmp_path):
    (workspace / "out").symlink_to(tmp_path)
    (workspace / "dangling").symlink_to(tmp_path / "new")
    for path in ["../x", str(tmp_path / "x"), "out/x", "dangling", "a/../../x", "../workspace2/x"]:
        with pytest.raises(ToolError, match="outside the workspace"):
            space.resolve(path)
    assert space.resolve(str(workspace / "a/../b")) == workspace / "b"


def test_a_link_loop_does_not_hide_a_way_out(space, workspace, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    (workspace / "out").symlink_to(tmp_path)
    (workspace / "loop").symlink_to("loop")
    with pytest.raises(ToolError):
        space.resolve("loop/../out/private.txt")


def test_env_files_are_closed_under_any_name(space, workspace, put):
    os.link(put(".env", "KEY=1"), workspace / "hard")
    (workspace / "soft").symlink_to(put("app/.env.local"))
    for path in [".env", ".ENV", "app/.env.local", ".env.production", "soft", "hard"]:
        with pytest.raises(ToolError, match="secrets"):
            space.resolve(path)
    assert space.resolve(".env.example").name == ".env.example"


def test_protected_paths_and_git_cannot_be_written(workspace, tmp_path, put):
    put("tests/test_a.py")
    (workspace / "alias").symlink_to("tests")
    (workspace / "tests/data").symlink_to(put("data.csv"))
    space = Folder(workspace, tmp_path / "journal", ["tests/"])
    for path in ["tests/test_a.py", "tests/new/conftest.py", "alias/test_a.py", "x/../tests/test_a.py", "tests/data"]:
        with pytest.raises(ToolError, match="protected"):
            space.writable(path)
    with pytest.raises(ToolError, match="belongs to git"):
        space.writable("sub/.git/hooks/pre-commit")
    assert space.writable("tests2.py") == workspace / "tests2.py"


def test_a_listing_is_shallow_first_and_says_what_is_left(space, put):
    assert space.listing(5) == ""
    for name in ["a/deep/1", "a/2", "z.txt", "b/3"]:
        put(name, "hi")
    assert space.files(3) == ["z.txt", "a/2", "b/3"]
    assert space.listing(2) == "z.txt (2 bytes)\na/2 (2 bytes)\n... and 2 more (see a/ b/)"


def test_a_preview_is_cut_at_a_line_end(space, put):
    put("a.csv", "名前,点\r\n山田,1\r\n田中,2\r\n".encode("cp932"))
    put("a.bin", bytes(9))
    put(".env", "KEY=1")
    assert space.preview("a.csv", 12) == "名前,点\n山田,1\n..."
    assert space.preview("a.csv", 100) == "名前,点\n山田,1\n田中,2"
    assert [space.preview(path, 9) for path in ("a.bin", ".env", "absent", "../x", ".", "\0")] == [None] * 6


def test_contains_reads_through_encodings_line_ends_and_accents(space, put):
    put("a.txt", "Cafe\u0301\r\ntotal\r\n".encode("utf-16"))
    put("long.txt", "x" * (2**20 - 3) + "needle")
    assert space.check_file("a.txt", "Café\ntotal") == (True, "a.txt contains 'Café\\ntotal'")
    put("b.txt", "1\xa0200 €")
    assert space.check_file("b.txt", "1 200 €")[0]
    assert space.check_file("long.txt", "needle")[0]


def test_a_failed_check_says_what_is_there_instead(space, workspace, put):
    put("out/total.txt", "41")
    put("blank.txt", "\ufeff \n")
    put("a.png", b"\x89PNG" + bytes(9))
    os.mkfifo(workspace / "pipe")
    for path, contains, evidence in [
        ("out/total.txt", "42", "does not contain '42'; it holds only '41'"),
        ("total.txt", None, "does not exist; similar: out/total.txt"),
        ("blank.txt", None, "is empty"),
        ("out", None, "is a folder"),
        ("pipe", None, "not a regular file"),
        ("a.png", "x", "binary"),
        ("../x", None, "outside"),
        ("a\0b", None, "not a valid path"),
        ("\ud800", None, "not a valid path"),
        ("x" * 9_000, None, "too long"),
    ]:
        met, said = space.check_file(path, contains)
        assert not met and evidence in said and len(said) < 400
    assert space.check_file("a.png", None)[0]


def test_a_short_listing_shows_something_of_each_folder(space, put):
    for name in [*(f"{folder}{number}.md" for folder in ("", "docs/", ".ci/") for number in range(9)), "src/app/a.py"]:
        put(name)
    listing = space.listing(6)
    assert "src/app/a.py" in listing and listing.endswith("... and 22 more (see .ci/ docs/)")
