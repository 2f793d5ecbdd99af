import pytest

from branchwork.config.plan_file import read_plan
from branchwork.config.plan_markdown import dump_markdown
from branchwork.data_structure.plan import Plan
from branchwork.errors import UsageError
from tests.scripts import file, subtask


@pytest.fixture
def read(tmp_path):
    def read(text, name="tasks.md"):
        (tmp_path / name).write_bytes(text.encode())
        return read_plan(tmp_path / name)

    return read


def shape(tasks):
    return [(task.name, shape(task.subtasks)) if task.subtasks else task.name for task in tasks]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("- [ ] a\n- [x] b\n* [X] c\n+ [ ] d\n1. [ ] e\n-[] f\n[ ] g\n-\u00a0[\u00a0] h", list("adefgh")),
        ("\ufeff- [ ] a\r\n\t- [ ] b\r\n- [ ] c\r\n", [("a", ["b"]), "c"]),
        (
            "- [ ] a\n```md\n- [ ] no\n```\n<!--\n- [ ] no\n\n- [ ] no\n-->\n- [ ] b\n  ~~~\n  - [ ] no\n  ~~~",
            ["a", "b"],
        ),
        ("- [x] a\n  - [ ] b\n- [ ] c\n  - [x] d", ["b", "c"]),
        ("- Backend\n  - [ ] a\n- Frontend\n  - [ ] b", ["a", "b"]),
        ("- [ ] a long\n  sentence\n  - a detail\n- [P] is a note\n- [x](http://localhost)", ["a long sentence"]),
        ("- [-] 1. a\n  - [ ]* 1.1 b\n- [-] dropped\n- [ ] ~~struck~~", [("1. a", ["1.1 b"])]),
        ("---\ntitle: x\n---\n- [ ] a\n---\n- [ ] b", ["a", "b"]),
        ("    - [ ] a\n    - [ ] b", ["a", "b"]),
        ("Like this:\n\n    - [ ] no\n\n- [ ] a", ["a"]),
    ],
)
def test_open_boxes_are_the_subtasks(read, text, items):
    assert shape(read(text).subtasks) == items


def test_an_item_has_its_words_as_a_milestone_and_its_details_and_section_in_its_goal(read):
    plan = read("# Shop\nUse tabs.\n## Cart\nKeep it small.\n- [ ] T1 [P] Add it\n  - in cents\n## Notes\nNo globals.")
    [task] = plan.subtasks
    assert (task.name, [each.description for each in task.milestones]) == ("T1 Add it", ["T1 [P] Add it"])
    assert "in cents" in task.goal and "Keep it small." in task.goal and plan.goal.startswith("Shop\n")
    assert "Use tabs." in plan.task_list.background and "No globals." in plan.task_list.background


def test_a_task_section_is_one_item_whose_open_boxes_are_its_milestones(read):
    plan = read("### Task 1: Old\n- [x] a\n### Task 2: Login\n- [x] b\n- [ ] c\n- [ ] d\n")
    assert [(t.name, [m.description for m in t.milestones]) for t in plan.subtasks] == [("Task 2: Login", ["c", "d"])]


def test_an_item_needs_only_the_open_items_that_it_names(read):
    text = "- [x] T0 z\n- [ ] T1 a\n- [ ] T2 b\n- [ ] T3 c (depends on T0, T2)\n- [ ] T4 d\n  - Needs: T1-T3\n"
    assert [set(each.needs) for each in read(text).subtasks] == [set(), set(), {"2"}, {"1", "2", "3"}]
    unnumbered = read("- [x] a\n- [ ] b\n- [ ] c (needs item 2)\n- [ ] d, which depends on the above")
    assert [each.needs for each in unnumbered.subtasks] == [(), ("1",), ("2",)]
    assert read("- [ ] 1. a\n- [ ] 2. Give up after 1 try").subtasks[1].needs == ()


def test_a_document_with_no_boxes_is_a_goal(read):
    assert read("# Shop\n\n- It sells things.\n") == Plan(goal="# Shop\n\n- It sells things.")


def test_a_box_that_is_left_out_is_named(read):
    [notice] = read("- [ ] a\n```\n- [ ] b\n", "TODO").task_list.notices
    assert "TODO:3" in notice and "never closed" in notice


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- [x] a", "no box is open"),
        ("\n", "is empty"),
        ("- [ ] a\n  ```branchwork\n  name: b\n  ```", "md:2: this block"),
    ],
)
def test_a_list_that_cannot_be_run_says_why(read, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(text)


def test_a_written_plan_keeps_its_checks_and_needs_also_once_an_item_is_ticked(read):
    subtasks = [
        subtask("a", {"run": "echo ```"}, goal="Write\n- [ ] this"),
        subtask("b", subtasks=[subtask("c", file("c"))]),
    ]
    plan = Plan(goal="All\n- [ ] of it", milestones=[{"run": "true"}], subtasks=subtasks)
    again = read(text := dump_markdown(plan))
    assert shape(again.subtasks) == ["a", ("b", ["c"])] and again.milestones == plan.milestones
    assert again.subtasks[0].milestones[1].run == "echo ```" and again.subtasks[1].needs == ("a",)
    assert read(text.replace("[ ] a", "[x] a")).subtasks[0].needs == ()


def test_an_item_is_named_by_its_title_and_not_by_the_details_below_it(read):
    plan = read("- [ ] Refuse a table\n  Appending one raises.\n- [ ] Keep the\n  order of keys\n")
    assert [each.name for each in plan.subtasks] == ["Refuse a table", "Keep the order of keys"]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("- [ ] ~~p~~\n  - [ ] no\n- [-] q\n  - [ ] no\n- [ ] a", ["a"]),
        ("- [ ] ~~p~~ (not needed)\n- [ ] T3 [P] ~~q~~.\n- [ ] **~~r~~**\n- [ ] a", ["a"]),
        ("- [ ] ~~old~~ new\n- [ ] ~~x~~ y ~~z~~", ["~~old~~ new", "~~x~~ y ~~z~~"]),
        ("a. [ ] p\nb) [ ] q\n1.1 [ ] r\n- 1.2. [ ] s", list("pqrs")),
    ],
)
def test_dropped_items_are_left_out_with_their_parts_and_no_others_are(read, text, items):
    assert shape(read(text).subtasks) == items


@pytest.mark.parametrize(
    "line",
    [
        "- [?] b",
        "- [>] b",
        "- T5 [ ] b",
        "- **T6**: [ ] b",
        "| 1 | [ ] | b |",
        "\x1b[31m- [ ] b",
        "\x1b[1;31m- [ ] b",
        "## Task 2: b",
    ],
)
def test_what_looks_like_an_item_is_never_left_out_in_silence(read, line):
    [notice] = read(f"- [ ] a\n\nWrite `[ ]` or a[ ] as you like.\n{line}\n").task_list.notices
    assert "tasks.md:4: " in notice and "left out" in notice
    assert line in read(f"A document.\n\n{line}\n").goal


@pytest.mark.parametrize(
    ("last", "needs"),
    [
        ("depends on [T1]", "1"),
        ("(deps: T1)", "1"),
        ("\n  Prerequisites:\n  - T1\n  - BILLING-7", "13"),
        ("depends on T1 (not T2), BILLING-7", "13"),
        ("\n## Dependencies\n- T4 depends on T2\n- T1 (the schema) blocks T4\n- T1 and T4 are small", "12"),
    ],
)
def test_needs_are_read_as_people_write_them(read, last, needs):
    plan = read(f"- [ ] T1 a\n- [ ] T2 b\n- [ ] BILLING-7 c\n- [ ] T4 d {last}")
    assert sorted(plan.subtasks[3].needs) == list(needs)


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("- [ ] a\n- [ ] Retry, after 1 second", ()),
        ("- [ ] a\n- [ ] b\n  - Requires 1 GB", ()),
        ("- [ ] a\n- [ ] b\n- [ ] c (after 1 and 2)", ("1", "2")),
        ("- [ ] 404 page\n- [ ] b\n- [ ] c (depends on item 2)", ("2",)),
        ("1. [ ] a\n2. [ ] b\n## More\n1. [ ] c\n2. [ ] d (depends on 1)", ("3",)),
        ("1. [ ] a\n1. [ ] b\n1. [ ] c (depends on 2)", ("2",)),
    ],
)
def test_a_number_names_the_item_that_a_reader_would_take_it_for(read, text, needs):
    assert read(text).subtasks[-1].needs == needs


@pytest.mark.parametrize(("mark", "needs"), [(" ", ("Add it",)), ("x", ())])
@pytest.mark.parametrize("name", ["Add it", "Add  it"])
def test_an_item_is_named_as_markdown_shows_it(read, mark, needs, name):
    plan = read(f"- [{mark}] Add  it\n- [ ] Test it\n  ```branchwork\n  needs: [{name}]\n  ```\n")
    assert plan.subtasks[-1].needs == needs
