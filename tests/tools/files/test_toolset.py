import asyncio
import json
import os
import re

import pytest

from branchwork.errors import ToolError
from branchwork.tools.calculate import calculate
from branchwork.tools.files import file_tools
from branchwork.workspace.files import search


def test_the_schemas_are_small_and_only_writers_have_side_effects(space):
    tools = [*file_tools(space), calculate]
    assert len(json.dumps([tool.function.model_dump() for tool in tools])) < 2_000
    assert [tool.name for tool in tools if tool.side_effects] == ["write_file", "edit_file", "edit_notebook"]


def test_offset_and_limit_count_lines(call, put):
    put("a", "1\n2\n3\n4\n")
    assert call("read_file", path="a") == "1\n2\n3\n4\n"
    assert call("read_file", path="a", offset=2, limit=2) == ("2\n3\n[lines 2-3 of 4; go on with offset=4]")
    assert call("read_file", path="a", offset=4) == "4\n[lines 4-4 of 4]"
    with pytest.raises(ToolError, match="the last line is 4"):
        call("read_file", path="a", offset=9)


@pytest.mark.parametrize("separator", ["\n", ","])
def test_following_the_notes_reads_everything_once_even_on_one_line(call, put, separator):
    text = separator.join(map(str, range(5_000)))
    put("a", text)
    read, offset, column = "", 1, 1
    while offset:
        page = call("read_file", path="a", offset=offset, column=column)
        assert len(page) < 6_200
        note = re.search(r"\n\[lines .*offset=(\d+)(?:, column=(\d+))?\]$", page)
        read += page[: note.start()] + ("" if "long line" in note[0] else "\n") if note else page.rpartition("\n")[0]
        offset, column = note and int(note[1]), note and int(note[2] or 1)
    assert read == text


def test_a_file_that_is_not_utf8_names_its_encoding(call, put):
    put("a.csv", "上个月的销售额比去年同期增长了一成。\r\n".encode("gbk"))
    assert call("read_file", path="a.csv") == "上个月的销售额比去年同期增长了一成。\n[encoding: gb18030]"


def test_a_gigabyte_gets_a_short_reply(call, put):
    os.truncate(put("disk.png"), 2**30)
    with pytest.raises(ToolError, match=r"binary file \(image/png, 1.0 GB\)"):
        call("read_file", path="disk.png")
    os.truncate(put("big.log", "é line\n" * 30_000), 2**30)
    assert call("read_file", path="big.log", limit=1).startswith("é line\n[lines 1-1 of a file of 1.0 GB")
    with pytest.raises(ToolError, match=r"over 20\.0 MB"):
        call("edit_file", path="big.log", old="a", new="b")


def test_a_pipe_never_hangs_a_tool(call, workspace):
    os.mkfifo(workspace / "pipe")
    for name, arguments in [
        ("read_file", {}),
        ("write_file", {"content": "x"}),
        ("write_file", {"content": "x", "append": True}),
        ("edit_file", {"old": "a", "new": "b"}),
        ("search_files", {"pattern": "a"}),
    ]:
        with pytest.raises(ToolError, match="not a regular file"):
            call(name, path="pipe", **arguments)
    assert call("search_files", pattern="a") == "no matches"


def test_writing_makes_folders_and_keeps_the_mode(call, workspace):
    assert call("write_file", path="a/b/run.sh", content="é\n") == "wrote a/b/run.sh (3 bytes)"
    (workspace / "a/b/run.sh").chmod(0o750)
    call("write_file", path="a/b/run.sh", content="new")
    assert (workspace / "a/b/run.sh").read_text() == "new"
    assert (workspace / "a/b/run.sh").stat().st_mode & 0o777 == 0o750


def test_read_only_files_and_git_are_not_written(call, put):
    put("a", "old").chmod(0o444)
    put(".git/config", "old")
    for path, message in [("a", "read-only"), (".git/config", "belongs to git")]:
        with pytest.raises(ToolError, match=message):
            call("write_file", path=path, content="new")
        with pytest.raises(ToolError, match=message):
            call("edit_file", path=path, old="old", new="new")


@pytest.mark.parametrize(
    ("codec", "word"),
    [
        ("utf-8-sig", "né"),
        ("utf-16", "né"),
        ("utf-16-be", "né"),
        ("gbk", "上个月的销售额比去年同期增长了一成。"),
        ("cp932", "東京"),
        ("cp1252", "né"),
    ],
)
def test_edits_and_appends_keep_encoding_line_ends_and_mode(call, put, codec, word):
    path = put("a", f"top\r\n{word}\r\none\r\ntwo\r\n".encode(codec))
    path.chmod(0o640)
    assert call("edit_file", path="a", old="\none\ntwo", new=f"\n1\n{word}") == "edited a at line 2"
    call("write_file", path="a", content="end\n", append=True)
    assert path.read_bytes() == f"top\r\n{word}\r\n1\r\n{word}\r\nend\r\n".encode(codec)
    assert path.stat().st_mode & 0o777 == 0o640


def test_new_characters_are_written_in_the_files_encoding_if_it_has_them(call, put):
    text = "Продажи за прошлый месяц выросли на десять процентов.\n"  # fmt: skip
    path = put("a", text.encode("cp1251"))
    call("edit_file", path="a", old="месяц", new="квартал")
    with pytest.raises(ToolError, match="in cp1251, which has no '北'"):
        call("edit_file", path="a", old="квартал", new="北")
    assert path.read_bytes() == text.replace("месяц", "квартал").encode("cp1251")


def test_an_edit_leaves_every_other_byte_alone(call, put):
    start = "こんにちは".encode("cp932") + b"\xfa\x4a\n\r\n\r"  # a Roman numeral that has two codes
    path = put("a", start + b"old")
    call("edit_file", path="a", old="old", new="new")
    assert path.read_bytes() == start + b"new"


def test_an_edit_that_cannot_be_made_says_why_and_changes_nothing(call, put):
    before = "def total(rows):\n    return sum(rows)\n# café\nx = 1\nx = 1\n".encode("cp1252")
    path = put("a.py", before)
    for old, new, message in [
        ("def total(row):\n  return sum(row)", "", "at line 1, is:\ndef total(rows):\n    return sum(rows)"),
        ("x = 1", "", "line 4: x = 1\nline 5: x = 1"),
        ("café", "北", "too little text to tell how it would write '北'"),
        ("", "x", "old is empty"),
    ]:
        with pytest.raises(ToolError, match=re.escape(message)):
            call("edit_file", path="a.py", old=old, new=new)
    assert path.read_bytes() == before


def test_edits_made_at_once_are_all_kept(space, put):
    path = put("a", "".join(f"<{n}>" for n in range(10)))
    edit = next(tool for tool in file_tools(space) if tool.name == "edit_file")

    async def edit_all():
        await asyncio.gather(*(edit.run({"path": "a", "old": f"<{n}>", "new": str(n)}) for n in range(10)))

    asyncio.run(edit_all())
    assert path.read_text() == "0123456789"


def test_listing_and_search_skip_what_is_ignored_secret_or_outside(call, workspace, tmp_path, put):
    put(".gitignore", "build/")
    for name in ("build/out.txt", ".env", "../outside.txt"):
        put(name, "total")
    put("src/a.txt", "x\r\nTotal 合计\r\n".encode("utf-16"))
    (workspace / "link").symlink_to(tmp_path / "outside.txt")
    assert call("list_files") == ".gitignore (6 bytes)\nlink\nsrc/a.txt (28 bytes)"
    assert call("search_files", pattern="tot.l") == (
        "src/a.txt:2: Total 合计\n[binary or unreadable files not searched: 2]\n"
        "[ignored, so searched only if given as path: build/]"
    )
    assert call("search_files", pattern="total", path="build") == "build/out.txt:1: total"
    assert call("search_files", pattern="Total", path="build") == "no matches"


def test_search_is_bounded_and_finds_text_anywhere_in_a_long_line(call, put):
    put("many", "hit(\n" * 100)
    put("long", "x" * 5_997 + "needle" + "x" * 9_000)
    lines = call("search_files", pattern="hit(").splitlines()
    assert lines[49] == "many:50: hit(" and "plain text" in lines[50] and "more matches" in lines[51]
    assert re.fullmatch(r"long:1: x{100}needlex{94} \[from column 5898\]", call("search_files", pattern="needle"))


@pytest.mark.parametrize("pattern", ["^two$", r"\Atwo\Z", r"(?<!\s)two"])
def test_each_line_is_matched_by_itself(call, put, pattern):
    put("a", "one\n" * 150 + "two\nthree\n")
    assert call("search_files", pattern=pattern) == "a:151: two"


def test_a_pathological_pattern_is_stopped(call, put, monkeypatch):
    monkeypatch.setattr(search, "MOST_SECONDS", 0.1)
    put("a", "a" * 80 + "!")
    assert "took too long" in call("search_files", pattern="(a|aa)+$")
    for pattern in ("((a{999}){999}){999}", "(?x)a{9 999 999}"):
        with pytest.raises(ToolError, match=r"repeats too much|verbose"):
            call("search_files", pattern=pattern)
