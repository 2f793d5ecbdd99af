"""What the workflow does differently in text mode, and for a small model."""

import re

import pytest

import branchwork
from branchwork.profiles.small.grounding import ungrounded
from branchwork.profiles.small.named_files import shares, to_make
from branchwork.testing import Raw, ScriptedModel, ScriptedServer, call
from branchwork.workspace.files.folder import Folder
from tests.scripts import file, script, split, stage, steps, subtask


def small(**stages):
    return ScriptedModel(script(**stages), mode="text", context_window=8_192)


def llama_cpp(replies):
    """An endpoint that passes for llama.cpp with a small model, so replies are begun for it."""
    props = {"default_generation_settings": {"n_ctx": 8_192}, "chat_template_caps": {"supports_tools": False}}
    models = {"data": [{"id": "tiny", "owned_by": "llamacpp"}]}
    return ScriptedServer(replies, routes={"/props": Raw(body=props), "/v1/models": Raw(body=models)})


def requests(model, wanted):
    return [seen for seen in model.requests if stage(seen) == wanted]


def writing(path, text):
    return f"```python\nopen({path!r}, 'w').write({text!r})\n```"


@pytest.mark.parametrize(
    ("claim", "source", "expected"),
    [
        ("Oslo has 11 degrees, 19 less.", "It is 31 °C in Cairo.", ["11", "19"]),
        ("About 109.2 times, or 109.", "109.19792811", []),
        ("It is 695,700 km.", "695700", []),
        ("It costs 950.", "2026-03-01,950,120", []),
        ("1. First\n2) Second", "", []),
        ("You pay 88% of it, and not 88.5%.", "0.88", ["88.5"]),
        ("It costs 88.", "0.88", ["88"]),
        ("价格是2631.2元", "2990 0.88", ["2631.2"]),
    ],
)
def test_a_figure_needs_a_source(claim, source, expected):
    assert ungrounded(claim, [source]) == expected


def writes_what_is_named(seen):
    name = re.findall(r"\w+\.txt", seen.messages[1]["content"])[-1]
    return writing(name, name)


def test_each_subtask_is_shown_the_users_own_words_for_it(workspace):
    goal = "Write the red words to a.txt. Use capitals. Copy the blue numbers into b.txt."
    plan = split(
        subtask("A", file("a.txt"), goal="Write the words to a.txt"),
        subtask("B", file("b.txt"), goal="Copy numbers into b.txt"),
    )
    model = small(plan=plan, execute=writes_what_is_named)

    assert branchwork.run(goal, checks=["true"], model=model, workspace=workspace).status == "unverified"

    told = [seen.last.split("\n")[-2] for seen in requests(model, "execute")]
    assert told == ["Write the red words to a.txt. Use capitals.", "Copy the blue numbers into b.txt."]


def test_a_plan_that_lumps_files_together_is_divided_at_the_goals_sentences(workspace):
    model = small(plan=split(subtask("Both", file("a.txt"), file("b.txt"))), execute=writes_what_is_named)

    result = branchwork.run("Fill a.txt. Then fill b.txt.", model=model, workspace=workspace)

    assert [(task.goal, task.status) for task in result.tasks] == [
        ("Fill a.txt.", "done"),
        ("Then fill b.txt.", "done"),
    ]
    assert any("divided at its own sentences" in warning for warning in result.warnings)


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_long_list_of_files_is_nested_and_each_is_told_its_own_item(workspace, indent):
    items = [f"{number}. Fill part{number}.txt." for number in range(1, 24)]
    model = small(plan=split(subtask("First", file("part1.txt"))), execute=writes_what_is_named)

    result = branchwork.run(
        "\n".join(indent + item for item in items), checks=["true"], model=model, workspace=workspace
    )

    assert (result.status, len(result.tasks)) == ("unverified", 4)
    assert [seen.last.split("\n")[-2] for seen in requests(model, "execute")] == [
        item.split(" ", 1)[1] for item in items
    ]


def test_a_subtask_is_not_blamed_for_an_earlier_ones_file(workspace):
    model = small(plan=split(subtask("A")), execute=writes_what_is_named)
    check = "test ! -f b.txt || test -f c.txt || { echo AssertionError: a.txt is off; exit 1; }"

    result = branchwork.run("Fill a.txt. Fill b.txt. Fill c.txt.", checks=[check], model=model, workspace=workspace)

    assert (result.status, len(requests(model, "execute"))) == ("unverified", 3)


def test_a_part_that_names_no_input_is_shown_the_users_data_and_the_last_result(workspace):
    (workspace / "in.txt").write_text("given")
    model = small(plan=split(subtask("A")), execute=writes_what_is_named)

    branchwork.run(
        "Read in.txt. Fill a.txt. Fill b.txt. Fill c.txt.", checks=["true"], model=model, workspace=workspace
    )

    assert re.findall(r"(\S+) holds", requests(model, "execute")[-1].last) == ["b.txt", "in.txt"]


def test_a_script_that_altered_the_users_files_is_not_run_again_to_confirm_it(workspace):
    (workspace / "in.txt").write_text("1\n")
    code = "```python\nopen('in.txt', 'a').write('seen')\nopen('sum.txt', 'w').write('1')\n```"
    model = small(plan=split(subtask("Sum", file("sum.txt"))), execute=code)

    branchwork.run("Add up in.txt into sum.txt", model=model, workspace=workspace)

    assert (workspace / "in.txt").read_text() == "1\nseen"


@pytest.mark.parametrize("goal", ["What is two and two?", "Add two and two.", "Combien font deux et deux"])
def test_words_that_meet_the_goal_are_its_answer_and_are_judged_once(workspace, goal):
    model = small(plan=split(subtask("Think")), execute="Two and two make 4.")

    assert branchwork.run(goal, model=model, workspace=workspace).answer == "Two and two make 4."
    assert list(map(stage, model.requests)) == ["plan", "execute", "judge"]


def test_a_request_that_is_worded_as_a_question_can_be_met_with_a_script(workspace):
    (workspace / "notes").write_text("a b")
    model = small(plan=split(subtask("A")), execute=steps(writing("words.csv", "a,b"), "It is in words.csv."))

    result = branchwork.run("Can you create a CSV?", model=model, workspace=workspace)

    assert (result.status, (workspace / "words.csv").read_text()) == ("unverified", "a,b")
    told = requests(model, "execute")[0].text
    assert "```python" in told and "notes" in told


def test_the_model_words_the_answer_about_files(workspace):
    model = small(plan=split(subtask("A", file("a.txt"))), execute=writing("a.txt", "A"), answer="It is short.")

    assert branchwork.run("Écris a.txt et explique-le", model=model, workspace=workspace).answer == "It is short."


@pytest.mark.parametrize(
    ("check", "answer"),
    [
        ("grep -q fun a.txt", "a.txt is written.\n\na.txt:\n\n    food\n    fun"),
        ('grep -q food "$BRANCHWORK_ANSWER_FILE"', "It holds food."),
    ],
)
def test_checked_files_are_quoted_and_not_retold_unless_a_check_reads_the_answer(workspace, check, answer):
    plan, execute = split(subtask("A", file("a.txt"))), writing("a.txt", "food\nfun\n")
    model = small(plan=plan, execute=execute, answer="It holds food.")

    assert branchwork.run("Write a.txt", checks=[check], model=model, workspace=workspace).answer == answer


@pytest.mark.parametrize(("checks", "milestones"), [(["true"], []), ([], [file("a.py")])])
def test_a_program_that_is_written_back_unchanged_gets_another_try(workspace, checks, milestones):
    (workspace / "a.py").write_text("x = 1\n")
    tries = iter(f"a.py\n```python\nx = {value}\n```" for value in (1, 2))
    model = small(plan=split(subtask("A", *milestones)), execute=lambda _: next(tries))

    result = branchwork.run("Verdopple x in a.py", checks=checks, model=model, workspace=workspace)

    assert (result.status, (workspace / "a.py").read_text()) == ("unverified", "x = 2\n")


def test_a_program_that_only_a_milestone_names_is_shown_to_be_changed(workspace):
    (workspace / "a.py").write_text("x = 1\n")
    plan = {"goal": "Mend it", "subtasks": [{"name": "A", "goal": "Double x", "milestones": [file("a.py")]}]}
    model = small(execute="a.py\n```python\nx = 2\n```")

    branchwork.run(plan=branchwork.Plan.model_validate(plan), model=model, workspace=workspace)

    told = requests(model, "execute")[0].text
    assert "x = 1" in told and "Reply with the name of the file" in told


def test_a_lone_subtask_gets_the_whole_goal(workspace):
    model = small(plan=split(subtask("Start", file("a.txt"), "it has begun")), execute=writing("a.txt", "A"))

    [task] = branchwork.run("Do this, then that, into a.txt", model=model, workspace=workspace).tasks

    assert task.goal == "Do this, then that, into a.txt"
    assert [milestone.file for milestone in task.milestones] == ["a.txt"]


def test_the_last_subtask_hears_the_users_check_and_starts_afresh(workspace):
    model = small(
        plan=split(subtask("A", file("a.txt"))),
        execute=lambda seen: writing("a.txt", "right" if "not so" in seen.last else "mistaken"),
    )
    check = "grep -q right a.txt || { echo not so; exit 1; }"

    result = branchwork.run("Write a.txt", checks=[check], model=model, workspace=workspace)

    assert (result.status, result.tasks[0].attempts) == ("done", 1)
    assert "mistaken" not in requests(model, "execute")[1].text
    assert not requests(model, "refine")


@pytest.mark.parametrize("complaint", ["a.txt is off", "AssertionError: it is off"])
def test_an_earlier_subtask_hears_only_what_the_users_check_says_of_its_own_file(workspace, complaint):
    def execute(seen):
        if "b.txt" in seen.text:
            return writing("b.txt", "B")
        return writing("a.txt", "right" if complaint in seen.last else "mistaken")

    model = small(plan=split(subtask("A", file("a.txt")), subtask("B", file("b.txt"))), execute=execute)
    check = f"grep -q right a.txt || {{ echo {complaint}; exit 1; }}; cat b.txt"

    result = branchwork.run("Write a.txt. Write b.txt.", checks=[check], model=model, workspace=workspace)

    assert result.status == "done"
    assert len(requests(model, "execute")) == 3


def test_a_try_starts_without_the_last_ones_output(workspace):
    scripts = iter([writing("a.txt", "wrong"), "```python\nopen('a.txt', 'a').write('right')\n```"])
    model = small(plan=split(subtask("A", file("a.txt"))), execute=lambda _: next(scripts))

    result = branchwork.run("Write a.txt", checks=["grep -q right a.txt"], model=model, workspace=workspace)

    assert (result.status, (workspace / "a.txt").read_text()) == ("done", "right")


def test_the_users_own_file_is_never_removed_for_a_try(workspace):
    (workspace / "a.txt").write_text("mine ")
    scripts = iter(["```python\n1 / 0\n```", "```python\nopen('a.txt', 'a').write('right')\n```"])
    model = small(plan=split(subtask("A", file("a.txt"))), execute=lambda _: next(scripts))

    branchwork.run("Add to a.txt", checks=["grep -q right a.txt"], model=model, workspace=workspace)

    assert (workspace / "a.txt").read_text() == "mine right"


def test_a_crashed_script_is_never_shown_again(workspace):
    scripts = iter(["```python\nfirst = 0\n1 / 0\n```", writing("a.txt", "A")])
    model = small(plan=split(subtask("A", file("a.txt"))), execute=lambda _: next(scripts))

    assert branchwork.run("Write a.txt", model=model, workspace=workspace).status == "unverified"

    first, second = requests(model, "execute")
    assert first.text == second.text


def test_a_failure_is_repaired_by_one_split_whose_tries_have_new_seeds(workspace):
    replies = script(
        plan=split(subtask("A", file("a.txt"))),
        refine=split(subtask("Again", file("a.txt"))),
        execute=lambda seen: writing("a.txt" if "Again" in seen.text else "b.txt", "A"),
    )
    with llama_cpp(replies) as server:
        result = branchwork.run("Write a.txt", base_url=server.url, workspace=workspace, seed=1, max_steps=1)

    assert (result.status, [child.name for child in result.tasks[0].subtasks]) == ("unverified", ["Again"])
    assert result.usage_by_ability["plan_refinement"].calls == 1
    assert len({seen.body["seed"] for seen in requests(server, "execute")}) == 3


def test_a_parents_check_never_fails_the_subtask(workspace):
    model = small(plan=split(subtask("A", file("a.txt"))), execute=writing("a.txt", "wrong"))

    result = branchwork.run(
        "Write a.txt", checks=["grep -q right a.txt"], model=model, workspace=workspace, max_repairs=0
    )

    assert (result.status, result.tasks[0].status) == ("failed", "done")
    assert result.milestones[0].outcome == "failed"


def test_a_small_planner_is_offered_no_checks_to_invent(workspace):
    with llama_cpp(script(plan=split(subtask("A", file("a.txt"))), execute=writes_what_is_named)) as server:
        assert (
            branchwork.run("Write a.txt. Write b.txt.", base_url=server.url, workspace=workspace).status == "unverified"
        )

    schema = server.requests[0].body["response_format"]["json_schema"]["schema"]
    milestone = schema["properties"]["subtasks"]["items"]["properties"]["milestones"]["items"]
    assert list(milestone["properties"]) == ["description", "file"]
    assert requests(server, "execute")[0].last.endswith("write it to a.txt.\n\n# Step 1:")


def test_a_script_may_forget_a_usual_import(workspace):
    model = small(
        plan=split(subtask("A", file("a.json"))), execute="```python\njson.dump([1], open('a.json', 'w'))\n```"
    )

    assert branchwork.run("Write a.json", model=model, workspace=workspace).status == "unverified"
    assert (workspace / "a.json").read_text() == "[1]"


def test_a_function_is_completed_from_its_docstring_and_invented_tests_are_cut(workspace):
    stub = '# Doubling.\ndef double(x):\n    """Twice x."""'
    (workspace / "a.py").write_text(f"{stub}\n    pass\n")
    replies = script(plan=split(subtask("A", file("a.py"))), execute="\n    return 2 * x\n\nprint(double(missing))")
    with llama_cpp(replies) as server:
        result = branchwork.run(
            "Complete a.py", checks=["grep -q return a.py"], base_url=server.url, workspace=workspace
        )

    assert result.status == "done"
    assert (workspace / "a.py").read_text().strip() == f"{stub}\n    return 2 * x"


def test_a_script_goes_on_from_its_loaded_input(workspace):
    (workspace / "in.txt").write_text("a\nb\n")
    rest = " count them\nopen('n.txt', 'w').write(str(len(lines)))\n```"
    with llama_cpp(script(plan=split(subtask("Count", file("n.txt"))), execute=rest)) as server:
        result = branchwork.run("Count in.txt into n.txt", checks=["true"], base_url=server.url, workspace=workspace)

    assert (result.status, (workspace / "n.txt").read_text()) == ("unverified", "2")


@pytest.mark.parametrize(("replan", "sizes"), [("failure", []), ("always", [(2, 2)])])
def test_look_ups_are_tried_whole_and_a_call_ends_with_its_block(workspace, replan, sizes):
    def price(item: str) -> str:
        """What it costs."""
        return "It costs 3."

    def execute(seen):
        return "It costs 3." if "Result of" in seen.text else 'price", "arguments": {"item": "tea"}}``` It costs 9.'

    with llama_cpp(script(plan=split(subtask("A")), execute=execute)) as server:
        goal = "Look up tea. What does it cost?"
        result = branchwork.run(goal, tools=[price], replan=replan, base_url=server.url, workspace=workspace)

    asked = [seen.body["response_format"]["json_schema"]["schema"]["properties"] for seen in requests(server, "plan")]
    assert [(each["subtasks"]["minItems"], each["subtasks"]["maxItems"]) for each in asked] == sizes
    assert (result.status, result.tasks[0].result) == ("unverified", "It costs 3.")
    assert "costs 9" not in requests(server, "execute")[1].text


@pytest.mark.parametrize("count", [1, 12])
def test_a_plan_that_would_be_replaced_is_not_asked_for(workspace, count):
    goal = " ".join(f"Fill part{number}.txt." for number in range(count))
    with llama_cpp(script(execute=writes_what_is_named)) as server:
        result = branchwork.run(goal, checks=["true"], base_url=server.url, workspace=workspace)

    assert (result.status, [stage(seen) for seen in server.requests]) == ("unverified", ["execute"] * count)
    assert len(list(workspace.glob("part*.txt"))) == count


def test_calls_are_begun_for_it_after_a_failed_one_and_until_the_check_passes(workspace):
    turned = []

    def turn(key: str) -> str:
        """Turn a key."""
        if key == "bent":
            raise branchwork.ToolError("It does not fit.")
        turned.append(key)
        return "It turns."

    def opened(context):
        assert len(turned) == 2, "It is still locked."

    replies = (f'turn", "arguments": {{"key": "{key}"}}}}' for key in ("bent", "brass", "iron"))
    with llama_cpp(script(execute=lambda _: next(replies), answer="It is open.")) as server:
        result = branchwork.run("Open it.", tools=[turn], checks=[opened], base_url=server.url, workspace=workspace)

    assert (result.status, result.tasks[0].attempts, turned) == ("done", 1, ["brass", "iron"])
    assert [seen.messages[-1]["content"] for seen in requests(server, "execute")] == ['```json\n{"function": "'] * 3


def test_a_figure_from_its_head_is_taken_back_and_a_calculation_is_begun_for_it(workspace):
    def price() -> str:
        """What tea costs."""
        return "It costs 2990."

    replies = iter(['price", "arguments": {}}', "Twice that is 5970.", '2990 * 2"}}', "Twice that is 5980."])
    with llama_cpp(script(plan=split(subtask("A")), execute=lambda _: next(replies))) as server:
        result = branchwork.run("What do two teas cost?", tools=[price], base_url=server.url, workspace=workspace)

    assert (result.status, result.answer, result.tasks[0].attempts) == ("unverified", "Twice that is 5980.", 1)
    assert "5980" in requests(server, "execute")[-1].last
    assert not any("5970" in seen.text for seen in server.requests)


@pytest.mark.parametrize("goal", ["Run calc.py and tell me what it prints.", "What does calc.py do?"])
def test_a_program_that_is_only_to_be_read_or_run_is_not_begun_again(workspace, goal):
    (workspace / "calc.py").write_text("def add():\n    pass\n")
    with llama_cpp(script(plan=split(subtask("A")), execute=steps("print('fine')", "It is fine."))) as server:
        branchwork.run(goal, base_url=server.url, workspace=workspace, max_repairs=0)

    assert (workspace / "calc.py").read_text() == "def add():\n    pass\n"


def test_where_no_reply_can_be_begun_every_file_is_shown_and_gets_a_try(workspace):
    for name in "ab":
        (workspace / f"{name}.py").write_text(f'KEPT = 1\ndef {name}():\n    """Gives 2."""\n')
    tries = iter(f"{name}.py\n```python\nx = 2\n```" for name in "ab")
    model = small(plan=split(subtask("A", file("a.py"))), execute=lambda _: next(tries))

    assert branchwork.run("Complete a.py and b.py", model=model, workspace=workspace).status == "unverified"
    assert [seen.text.count("KEPT") for seen in requests(model, "execute")] == [2, 2]


def test_another_subtasks_file_is_neither_emptied_nor_written_twice(workspace):
    (workspace / "in.txt").write_text("second")
    (workspace / "plan.yaml").write_text(
        "goal: Make it\nsubtasks:\n"
        "- {name: A, goal: Start out.txt, milestones: [{description: it is begun, file: out.txt, contains: first}]}\n"
        "- {name: B, goal: Append in.txt to out.txt, milestones: [{description: it is there, file: out.txt}]}\n"
    )

    def execute(seen):
        return f"\nopen('out.txt', 'a').write({'first ' if 'first' in seen.text else 'second'!r})"

    with llama_cpp(script(execute=execute)) as server:
        assert branchwork.run(plan=workspace / "plan.yaml", base_url=server.url, workspace=workspace).status == "done"
    assert (workspace / "out.txt").read_text() == "first second"


def test_a_persons_rewording_takes_the_place_of_the_goals_sentence(workspace):
    class Editor:
        edits = [{"op": "modify", "target": "1", "goal": "Write the green words to a.txt"}]

        async def respond(self, question, run):
            edits, self.edits = self.edits, []
            return branchwork.Response(action="edit" if edits else "accept", edits=edits)

    model = small(plan=split(subtask("A", file("a.txt"))), execute=writing("a.txt", "A"))
    branchwork.run("Write the red words to a.txt.", model=model, workspace=workspace, review=True, human=Editor())

    assert requests(model, "execute")[0].last.startswith("Write the green words to a.txt\n")


def test_feedback_reaches_an_open_subtask(workspace):
    said, goal = "Use capitals.", "Write a.txt in capitals."
    responses = iter([branchwork.Response(action="reply", text=said)])

    class Reviewer:
        async def respond(self, question, run):
            return next(responses, branchwork.Response(action="accept"))

    change = call("SUBTASK_MODIFY", target_subtask_id="1", goal=goal)
    replies = script(plan=split(subtask("A", file("a.txt"))), refine=change, execute=f"\n{writing('a.txt', 'A')}")
    with llama_cpp(replies) as server:
        result = branchwork.run("Write a.txt.", base_url=server.url, workspace=workspace, review=True, human=Reviewer())

    assert (result.status, result.tasks[0].goal) == ("unverified", goal)
    calls = requests(server, "refine")[0].body["response_format"]["json_schema"]["schema"]["anyOf"]
    targets = [each["properties"]["arguments"]["properties"].get("target_subtask_id", {}).get("enum") for each in calls]
    assert targets == [["0", "1"], ["0", "1"], ["1"], ["1"], None]


@pytest.mark.parametrize(("path", "said"), [("销售2024.csv", "销售2024.csv"), ("data/sales.csv", "sales.csv in data")])
def test_an_input_is_not_taken_for_a_file_to_write(workspace, path, said):
    (workspace / path).parent.mkdir(exist_ok=True)
    (workspace / path).write_text("1")
    model = small(plan=split(subtask("A")), execute=writing("total.txt", "1"))

    [task] = branchwork.run(f"Read {said} now. Write the sum to total.txt.", model=model, workspace=workspace).tasks

    assert [milestone.file for milestone in task.milestones] == ["total.txt"]


@pytest.mark.parametrize(
    ("goal", "new"),
    [
        ("a.csv is raw/a.csv in lower case.", ["a.csv"]),
        ("Read raw/a.csv. Count the rows of a.csv in n.txt.", ["n.txt"]),
        ("List in bots.txt who asked for /robots.txt.", ["bots.txt"]),
    ],
)
def test_a_name_is_a_new_file_only_where_it_can_mean_no_other(workspace, tmp_path, goal, new):
    (workspace / "raw").mkdir()
    (workspace / "raw" / "a.csv").write_text("A\n")
    assert to_make(Folder(workspace, tmp_path / "home"), goal) == new


@pytest.mark.parametrize("marks", [("1.", "2."), ("-", "-")])
def test_the_opening_of_a_list_goes_with_each_item(marks):
    goal = f"Money is in cents.\n{marks[0]} a.txt has the sum.\n{marks[1]} b.txt has the mean."
    assert shares(goal, ["a.txt", "b.txt"])["b.txt",] == "Money is in cents. b.txt has the mean."


def test_a_goal_of_several_lines_is_shown_once_and_keeps_its_lines(workspace):
    model = small(plan=split(subtask("All")), execute="Tea.")
    branchwork.run("Which is cheaper?\n\ntea 3\ncoffee 4", model=model, workspace=workspace)

    asked = requests(model, "execute")[0].text
    assert (asked.count("coffee 4"), asked.count("tea 3\ncoffee 4")) == (1, 1)


def test_a_draft_that_holds_the_users_data_is_never_cleared(workspace):
    (workspace / "notes.txt").write_text("precious")
    move, add = "\nimport os; os.rename('notes.txt', 'old.txt'); 1 / 0", "\nopen('old.txt', 'a').write('!')"
    replies = iter([move, add])
    model = small(plan=split(subtask("A")), execute=lambda _: f"```python{next(replies)}\n```")
    result = branchwork.run("Rename notes.txt to old.txt and add !", checks=["true"], model=model, workspace=workspace)

    assert (result.status, (workspace / "old.txt").read_text()) == ("unverified", "precious!")


def test_a_result_that_passed_is_put_back_when_no_later_try_passes(workspace):
    (workspace / "in.txt").write_text("3\n4\n")
    replies = (f"\nopen('in.txt'); open('sum.txt', 'w').write({text!r})" for text in "x7abc")
    with llama_cpp(script(execute=lambda _: next(replies))) as server:
        given = {"checks": ["grep -qx 7 sum.txt"], "max_steps": 5, "base_url": server.url, "workspace": workspace}
        result = branchwork.run("Add up in.txt in sum.txt.", **given)

    assert (result.status, result.tasks[0].attempts, (workspace / "sum.txt").read_text()) == ("done", 1, "7")


def test_every_file_of_a_long_list_is_one_to_make(workspace, tmp_path):
    goal = "\n".join(f"Fill part{number}.txt with {'words and ' * 20}no more." for number in range(60))
    assert len(to_make(Folder(workspace, tmp_path / "home"), goal)) == 60


def test_feedback_can_drop_a_file(workspace):
    responses = iter([branchwork.Response(action="reply", text="Leave out b.txt.")])

    class Reviewer:
        async def respond(self, question, run):
            return next(responses, branchwork.Response(action="accept"))

    change = call("SUBTASK_MODIFY", target_subtask_id="1", goal="Write a.txt.", milestones=[file("a.txt")])
    replies = script(plan=split(subtask("A")), refine=change, execute=f"\n{writing('a.txt', 'A')}")
    with llama_cpp(replies) as server:
        given = {"base_url": server.url, "workspace": workspace, "review": True, "human": Reviewer()}
        result = branchwork.run("Write a.txt and b.txt.", **given)

    assert (result.status, result.tasks[0].goal) == ("unverified", "Write a.txt.")
