"""A run keeps the limits that it had when a release still listed the ones that nobody had set."""

import pytest

from branchwork.config.sources import default_home, load_settings
from branchwork.journal.migrations import UNSTAMPED, Migration
from branchwork.journal.records import Records
from tests.release.stored_runs import restore


def test_limits_that_nobody_set_are_still_not_set(workspace):
    old = restore("v2/paused", workspace)
    with Records(default_home()) as records:
        state = records.state(old.run)
    loaded = load_settings({}, stored=state.settings)
    assert (state.limits.max_steps, state.limits.max_repairs) == (None, None)
    assert (loaded.settings.limits, loaded.settings.check_timeout, loaded.warnings) == (state.limits, 1_800, [])


@pytest.mark.parametrize("listed", [{}, {"_unset": ["max_depth"]}])
def test_limits_that_were_set_stay_set_though_they_were_the_defaults(listed):
    limits = {"max_steps": 15, "max_repairs": 3}
    event = {"type": "run_resumed", "task": "0", "limits": dict(limits)}
    event["settings"] = limits | {"command_timeout": 120} | listed
    Migration().update(event, UNSTAMPED)
    assert event["limits"] == limits
    assert event["settings"] == limits | {"command_timeout": 120, "check_timeout": 120}
