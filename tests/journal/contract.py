"""What every store of events must do. A store's tests subclass `Contract` and give it a `connect` fixture."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from branchwork.data_structure.limits import Limits
from branchwork.data_structure.messages import Usage
from branchwork.data_structure.questions import InboxMessage
from branchwork.data_structure.run import events as ev
from branchwork.errors import JournalError
from branchwork.journal.base import Busy, LeaseLost


def begin(journal, run="run", workspace="/project"):
    lease = journal.lease(run)
    journal.append(lease, [ev.RunStarted(goal=f"goal of {run}", workspace=workspace, limits=Limits())])
    return lease


def warnings(*texts):
    return [ev.Warned(text=str(text)) for text in texts]


def texts(journal, run="run"):
    return [event.text for event in journal.read(run, after=1)]


class Contract:
    """Each call of `connect` opens the same store again, as another process would. It is empty at first."""

    def test_events_are_numbered_and_read_back_whole_from_any_point(self, connect):
        writer, reader = connect(), connect()
        stored = writer.append(begin(writer), warnings("nul \0, 中文, '); --", *range(500)))

        assert [event.seq for event in stored] == list(range(2, 503)) and stored[0].time > 0
        assert list(reader.read("run", after=1)) == stored
        assert list(reader.read("run", after=500)) == stored[-2:]
        assert list(reader.read("run", after=502)) == list(reader.read("other")) == []

    def test_an_append_stores_all_its_events_or_none(self, connect):
        journal = connect()
        lease = begin(journal)
        with pytest.raises(JournalError, match="cannot store Warned"):
            journal.append(lease, [*warnings("fine"), ev.Warned.model_construct(text="\ud800")])
        assert journal.append(lease, []) == []
        assert [event.seq for event in journal.append(lease, warnings("next"))] == [2]
        assert texts(journal) == ["next"]

    def test_a_reader_never_sees_a_part_of_an_append(self, connect):
        writer, reader = connect(), connect()
        lease = begin(writer)
        writer.append(lease, warnings("a"))
        reading = reader.read("run")
        next(reading)
        writer.append(lease, warnings(*range(300)))
        assert len(list(reading)) in (1, 301)

    def test_a_run_starts_once_and_before_anything_else(self, connect):
        journal = connect()
        with pytest.raises(JournalError, match="there is no run run"):
            journal.append(journal.lease("run"), warnings("early"))
        begin(journal)
        with pytest.raises(JournalError, match="already a run run"):
            begin(journal)

    def test_a_newer_lease_ends_the_older_one_of_its_scope_only(self, connect):
        first, second = connect(), connect()
        begin(first)
        old, branch = first.lease("run", "left"), first.lease("run", "right")
        new = second.lease("run", "left")

        assert new.epoch > old.epoch
        with pytest.raises(LeaseLost, match="taken over"):
            first.append(old, warnings("stale"))
        second.append(new, warnings("new"))
        first.append(branch, warnings("branch"))
        assert texts(first) == ["new", "branch"]

    def test_a_newer_lease_on_the_whole_run_ends_every_other(self, connect):
        journal = connect()
        ended = [begin(journal), journal.lease("run", "left", epoch=10**15)]
        journal.confirm(journal.lease("run"))
        for lease in ended:
            with pytest.raises(LeaseLost):
                journal.confirm(lease)
            with pytest.raises(LeaseLost):
                journal.append(lease, warnings("stale"))

    def test_a_lease_that_is_claimed_late_with_an_older_epoch_is_refused(self, connect):
        journal = connect()
        begin(journal)
        journal.lease("run", epoch=100)
        held = journal.lease("run", "left", epoch=300)
        for scope, epoch in (("left", 200), ("right", 50)):
            with pytest.raises(LeaseLost):
                journal.lease("run", scope, epoch)
        assert journal.append(held, warnings("still mine"))

    def test_a_lock_has_one_holder_at_a_time(self, connect):
        first, second = connect(), connect()
        with first.hold("a", "", 0), second.hold("b", "", 0):
            for journal in (first, second):
                with pytest.raises(Busy, match="it is taken"), journal.hold("a", "it is taken", 0):
                    pass
        with second.hold("a", "", 1):
            pass

    def test_the_settings_are_those_of_the_latest_resume(self, connect):
        journal = connect()
        resumed = [ev.RunResumed(limits=Limits(), settings={"seed": seed}) for seed in (1, 2)]
        journal.append(begin(journal), [*resumed, *warnings("later")])
        assert (journal.settings("run"), journal.settings("other")) == ({"seed": 2}, {})

    def test_writers_at_the_same_time_leave_no_gap_and_lose_nothing(self, connect):
        begin(connect())

        def write(journal, scope):
            lease = journal.lease("run", scope)
            for number in range(10):
                journal.append(lease, warnings(f"{scope}{number}"))

        with ThreadPoolExecutor() as pool:
            list(pool.map(write, [connect(), connect()], "ab"))
        assert sorted(texts(connect())) == [f"{scope}{number}" for scope in "ab" for number in range(10)]

    def test_letters_need_no_lease_and_come_in_order_to_their_own_run(self, connect):
        driver, other = connect(), connect()
        begin(driver)
        begin(driver, "another")
        steer, pause = InboxMessage(kind="steer", text="left"), InboxMessage(kind="pause")
        other.post("run", steer)
        other.post("another", InboxMessage(kind="cancel"))
        other.post("run", pause)

        (number, first), (_, second) = driver.inbox("run")
        assert (first, second) == (steer, pause)
        assert [letter for _, letter in driver.inbox("run", after=number)] == [pause]

    def test_runs_are_listed_newest_first_with_their_status_and_tokens(self, connect):
        journal = connect()
        spent = ev.Spent(ability="any", usage=Usage(prompt_tokens=30, completion_tokens=12))
        journal.append(begin(journal, "ab1"), [spent, ev.RunEnded(status="done")])
        journal.append(begin(journal, "ab2", "/elsewhere"), [ev.RunPaused(reason="budget", message="")])
        begin(journal, "cd3")

        def ids(**query):
            return [run.id for run in journal.runs(**query)]

        assert [(run.status, run.tokens) for run in journal.runs()] == [("running", 0), ("paused", 0), ("done", 42)]
        assert (ids(workspace="/project"), ids(prefix="ab"), ids(limit=1)) == (["cd3", "ab1"], ["ab2", "ab1"], ["cd3"])
        assert ids(prefix="%") == []
