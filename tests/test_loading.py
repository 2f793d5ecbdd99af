import subprocess
import sys

import pytest


@pytest.mark.parametrize("first", ["pass", "gc.disable()", "gc.freeze()"])
def test_importing_the_library_leaves_the_collector_as_the_program_set_it(first):
    state = "print(gc.isenabled(), gc.get_freeze_count() > 0)"
    code = f"import gc, branchwork; {first}; {state}; branchwork.run; {state}"
    before, after = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert before == after
