import asyncio
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from branchwork.config.sources import default_home, load_settings
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.plan import SubtaskSpec
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.text import printable
from branchwork.errors import UsageError
from branchwork.journal.records import Records
from branchwork.report import markdown
from branchwork.report.view import view_of
from branchwork.report.write import write_report
from branchwork.testing import ScriptedModel, call
from branchwork.workflow import runner
from branchwork.workflow.options import Options
from tests.scripts import by_task, file, script, split, steps, submit, subtask, write

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = '<script>x()</script><img src=x> "] --> z ![a](http://a.invalid) `c` | *d* \x1b[31m\n```\n# e\n{{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.fixture
def records():
    with Records(default_home()) as opened:
        yield opened


@pytest.fixture
def run(workspace):
    def run(replies, goal="Publish the totals", tools=(), **flags):
        loaded = load_settings({"workspace": workspace, **flags})
        options = Options(model=ScriptedModel(replies), tools=tools)
        return asyncio.run(runner.start(runner.plan_for(goal), loaded, options, "abc123"))

    return run


@pytest.fixture
def pages(records, tmp_path):
    """Both formats as a reader sees them."""

    def pages():
        for name in ("report.html", "report.md"):
            write_report(records, "abc123", tmp_path / name)
        html, text = ((tmp_path / name).read_text("utf-8") for name in ("report.html", "report.md"))
        return Page(html), Page(MARKDOWN.render(text))

    return pages


def store(records, workspace, *subtasks):
    started = ev.RunStarted(goal="A goal", workspace=str(workspace), limits=Limits(), subtasks=subtasks)
    records.journal.append(records.journal.lease("abc123"), [started])


def test_a_report_tells_the_whole_run_with_its_corrected_check(run, pages, records):
    result = run(
        script(
            plan=split(subtask("Sum", file("wrong.txt")), subtask("Prose", "it reads well")),
            execute=by_task(Sum=steps(write("totals.txt", "42"), submit("summed")), Prose=submit("worded")),
            refine=steps(
                call("SUBTASK_MODIFY", target_subtask_id="1", milestones=[file("totals.txt")]), call("REFINE_SUBMIT")
            ),
            answer="The total is 42.",
        ),
        max_attempts=1,
        snapshots=True,
    )
    judge = result.usage_by_ability["task_evaluation"]
    for page in pages():
        assert "The total is 42." in page.text
        assert re.search(r"checked :? ?totals.txt is written", page.text)
        assert re.search(r"judged :? ?it reads well", page.text)
        assert re.search(r"corrected a check of 1 Sum.*wrong.txt exists.*totals.txt exists", page.text)
        assert re.search(r"Attempt 1.{0,10} Not met: wrong.txt", page.text)
        assert "Tool calls: 2" in page.text and "write_file: path=totals.txt, content=42" in page.text
        assert re.search(r"created:? totals.txt", page.text)
        assert f"task_evaluation {judge.calls} {judge.prompt_tokens:,} {judge.completion_tokens:,}" in page.text
        assert f"2 Prose 2 {result.tasks[1].usage.prompt_tokens:,}" in page.text
    first, second = view_of(records, "abc123")["rows"]
    kinds = [phase.kind for phase in first.history.phases]
    assert kinds == ["failed", "check", "plan", "plan", "work", "check", "check"]  # By code, and by its evaluator.
    assert 0 < first.extent[0] < first.extent[1] <= second.extent[0] < second.extent[1] < result.seconds


def test_markup_from_goals_models_and_tools_stays_text(run, pages, tmp_path):
    def echo(text: str) -> str:
        """Say it back."""
        return text

    task = {"name": MARKUP, "goal": MARKUP, "milestones": [MARKUP]}
    execute = [call("echo", text=MARKUP), submit(MARKUP)]
    verdict = call("MILESTONE_VERDICT", verdicts=[{"met": True, "evidence": MARKUP}])
    assert run([split(task), *execute, verdict, MARKUP, verdict], goal=MARKUP, tools=[echo]).status == "done"
    html, rendered = pages()
    for page in (html, rendered):
        assert not page.tags & {"script", "img", "link", "iframe"}
        assert "src" not in dict(page.attributes)
        assert page.text.count(" ".join(printable(MARKUP).split())) >= 7
        assert "\x1b" not in page.text
    assert "em" not in rendered.tags and "href" not in dict(rendered.attributes)
    assert not re.search(r"url\(|@import", html.text)
    tokens = MARKDOWN.parse((tmp_path / "report.md").read_text("utf-8"))
    assert [token.tag for token in tokens if token.type == "heading_open"].count("h1") == 1
    (diagram,) = [token.content for token in tokens if token.info == "mermaid"]
    assert re.fullmatch(r'  t0 --> t1\["1 #60;script#62;[\w #;.,·]+"\]:::done', diagram.splitlines()[2])


def test_an_answers_markdown_is_rendered_with_only_harmless_tags_and_links(run, pages):
    answer = "# Totals\n**up**, [a](https://a.invalid) [b](javascript:x()) [c](../c)\n\n| k |\n|-|\n| `v` |\n\n"
    run(script(plan=split(subtask("A")), answer=answer + "*" * 900 + "deep" + "*" * 900))
    html, _ = pages()
    assert {"strong", "table", "code"} <= html.tags and "deep" in html.text
    assert [value for name, value in html.attributes if name == "href" and value[0] != "#"] == ["https://a.invalid"]


@given(st.text(st.sampled_from("ab1 \n\r\\`*_[]()<>|~&#@!:/.-\"';=w")))
def test_any_text_survives_markdown(text):
    (line,) = [token for token in MARKDOWN.parse(f"x {markdown.inline(text)} x") if token.type == "inline"]
    assert {child.type for child in line.children} <= {"text", "code_inline"}
    assert "".join(child.content for child in line.children).split() == f"x {printable(text)} x".split()
    (block,) = MARKDOWN.parse(markdown.fenced(text))
    assert block.content == printable(text).rstrip() + "\n"


def test_a_paused_run_shows_what_it_waits_for(run, pages):
    run(script(plan=split(subtask("Ask")), execute=call("ask_human", question="Which year?")), ask=True)
    for page in pages():
        assert "The run is paused" in page.text and "No answer was written." in page.text
        assert re.search(r"Waiting for a person :? ?Which year\?", page.text)


def test_a_failed_run_shows_why_and_only_its_last_calls(run, pages):
    sums = [call("calculate", expression=f"{number} + 1000") for number in range(35)]
    run(script(plan=split(subtask("Try"), subtask("Next")), execute=steps(sums, submit("no data", success=False))))
    for page in pages():
        assert "The run failed" in page.text and "The executor gave up: no data" in page.text
        assert "Tool calls: 35, of which the last 30 are shown" in page.text
        assert "calculate: 5 + 1000" in page.text and "calculate: 4 + 1000" not in page.text


def test_an_interrupted_run_shows_the_call_that_never_came_back(run, pages):
    async def stop() -> str:
        """Cancel everything, as Ctrl-C does."""
        for task in asyncio.all_tasks():
            task.cancel()
        await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        run(script(plan=split(subtask("Stop")), execute=call("stop")), tools=[stop])
    for page in pages():
        assert "The run was interrupted." in page.text and not re.search(r"Stop \(?doing", page.text)
        assert re.search(r"unfinished stop:|stop: unfinished", page.text)


def test_a_large_tree_is_drawn_within_mermaids_limits(records, workspace, tmp_path):
    leaves = tuple(SubtaskSpec(name="<" * 200, goal="g") for _ in range(20))
    store(records, workspace, *(SubtaskSpec(name="part", goal="g", subtasks=leaves) for _ in range(10)))
    write_report(records, "abc123", tmp_path / "large.MD")
    text = (tmp_path / "large.MD").read_text("utf-8")
    (diagram,) = re.findall(r"```mermaid\n(.*?)```", text, re.DOTALL)
    assert diagram.count("-->") == 150 and diagram.count("t0 -->") == 10 and len(diagram) < 50_000
    assert "nearest the goal, of 210" in text and text.count("\n### ") == 210


@pytest.mark.parametrize(
    ("name", "cause"),
    [("r.pdf", r"\.html or \.md"), ("no/r.md", "folder does not exist"), ("d.html", "a folder"), ("\0.md", "null")],
)
def test_a_bad_path_is_a_usage_error(records, workspace, name, cause):
    store(records, workspace)
    (workspace / "d.html").mkdir()
    with pytest.raises(UsageError, match=cause):
        write_report(records, "abc123", workspace / name)
    assert [path.name for path in workspace.iterdir()] == ["d.html"]


def test_a_write_that_fails_leaves_the_old_report(records, workspace, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    store(records, workspace)
    (workspace / "r.html").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(UsageError, match="No space left"):
        write_report(records, "abc123", workspace / "r.html")
    assert [(path.name, path.read_text()) for path in workspace.iterdir()] == [("r.html", "old")]
