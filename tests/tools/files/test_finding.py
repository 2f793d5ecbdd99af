import pytest

from branchwork.errors import ToolError


def test_context_lines_are_shown_once_and_across_any_number_of_lines(call, put):
    put("a", "".join("hit\n" if n in (101, 103, 200) else f"{n}\n" for n in range(1, 301)))
    assert call("search_files", pattern="hit", context=1).split("\n") == [
        *("a-100- 100", "a:101: hit", "a-102- 102", "a:103: hit", "a-104- 104"),
        *("a-199- 199", "a:200: hit", "a-201- 201"),
    ]
    with pytest.raises(ToolError, match="0 to 20"):
        call("search_files", pattern="hit", context=-1)


@pytest.mark.parametrize(
    ("path", "glob", "found"),
    [
        (None, "*.py", ["a.py", "src/ui/d.py"]),
        (None, "src/**/*.{ts,tsx}", ["src/b.ts", "src/ui/c.tsx"]),
        (None, "!*.py", ["src/b.ts", "src/ui/c.tsx"]),
        ("src", "ui/*.py", ["src/ui/d.py"]),
    ],
)
def test_a_glob_chooses_the_files(call, put, path, glob, found):
    for name in ("a.py", "src/b.ts", "src/ui/c.tsx", "src/ui/d.py"):
        put(name, "x")
    assert call("search_files", pattern="x", path=path, glob=glob) == "\n".join(f"{name}:1: x" for name in found)


@pytest.mark.parametrize("glob", ["{a,b}" * 20, "*a" * 20])
def test_a_glob_is_bounded(call, glob):
    with pytest.raises(ToolError, match="a glob may have"):
        call("search_files", pattern="x", glob=glob)


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        (".gitignore", "jobs/*\n!jobs/.keep"),
        (".gitignore", "jobs/**"),
        (".gitignore", "jobs"),
        ("jobs/.gitignore", "*"),
    ],
)
def test_a_folder_whose_content_is_ignored_is_searched_when_it_is_named(call, put, name, rules):
    put(name, rules)
    put("jobs/7/out.txt", "failed")
    assert call("search_files", pattern="failed", path="jobs") == "jobs/7/out.txt:1: failed"
    assert "jobs/7/out.txt" in call("list_files", path="jobs")
    assert call("search_files", pattern="failed").startswith("no matches\n[ignored, so searched only if given as path")


def test_a_search_names_the_ignored_files_that_it_would_have_read(call, put):
    put(".gitignore", "*.log")
    put("jobs/a.log", "failed")
    assert call("search_files", pattern="failed", path="jobs").endswith("given as path: jobs/a.log]")
    assert call("search_files", pattern="failed", glob="*.py") == "no matches"
    assert call("search_files", pattern="failed", path="jobs/a.log") == "jobs/a.log:1: failed"


@pytest.mark.parametrize(
    ("true", "typed"),
    [
        ("Shot 9.41\u202fPM.txt", "Shot 9.41 PM.txt"),
        ("Re\u0301sume\u0301/Ann\u2019s.txt", "Résumé/Ann's.txt"),
        ("\u200ea\xa0\u2013 b", "a - b"),
    ],
)
def test_the_one_file_that_looks_the_same_is_used_and_its_name_is_told(call, space, put, true, typed):
    path = put(true, "one")
    assert call("read_file", path=typed) == f"one\n[its exact name is {true!a}]"
    call("edit_file", path=typed, old="one", new="two")
    call("write_file", path=typed, content="!", append=True)
    assert path.read_text() == "two!" and space.files(9) == [true]


def test_a_milestone_and_a_choice_of_two_need_the_exact_name(call, space, put):
    put("a\u202fb.txt", "one")
    assert space.check_file("a b.txt") == (False, r"a b.txt does not exist; similar: 'a\u202fb.txt'")
    put("a\xa0b.txt", "two")
    with pytest.raises(ToolError, match=r"does not exist.*xa0"):
        call("read_file", path="a b.txt")


def test_a_name_that_looks_the_same_opens_nothing_that_is_closed(call, put, workspace):
    (workspace / "a\xa0b").symlink_to(put("../outside.txt", "secret"))
    put(".env", "secret")
    for path, message in [("a b", "outside the workspace"), (".e\u200bnv", "secrets"), ("a\0b/c", "not a valid path")]:
        with pytest.raises(ToolError, match=message):
            call("read_file", path=path)


def test_a_listing_of_a_folder_names_its_ignored_files(call, put):
    put(".gitignore", "*.csv")
    put("data/a.csv")
    put("data/.env")
    assert call("list_files", path="data") == "[ignored by git, so not listed: data/a.csv]"


def test_every_tool_gives_a_minified_file_its_own_line_numbers(call, put):
    put("a.js", f"/* licence */\n{'x=1;' * 100_000}needle(){'y=2;' * 5_000}\nend\n")

    before, found, after = call("search_files", pattern="needle", context=1).split("\n")
    assert (before, found[:8], after) == ("a.js-1- /* licence */", "a.js:2: ", "a.js-3- end")
    assert found.endswith("[from column 399901]")
    page = call("read_file", path="a.js", offset=2, column=400_001)
    assert page.startswith("needle()") and "[lines 2-2 of 3, cut inside a long line; go on with offset=2, col" in page
    assert call("read_file", path="a.js", offset=3) == "end\n[lines 3-3 of 3]"
    assert call("edit_file", path="a.js", old="needle", new="pin").endswith("at line 2")
    with pytest.raises(ToolError, match="line 1 has 13 characters"):
        call("read_file", path="a.js", column=20)


@pytest.mark.parametrize(("pattern", "lines"), [("^x", []), ("x$", []), ("^a", ["a:1"]), ("z$", ["a:1"])])
def test_a_long_line_has_one_start_and_one_end(call, put, pattern, lines):
    put("a", f"a{'x' * 20_000}z\n")
    found = call("search_files", pattern=pattern).removesuffix("no matches")
    assert [line[:3] for line in found.splitlines()] == lines
