"""A Branchwork plugin. Its entry point names this module, and every agent, tool and check in it is loaded."""

from typing import Annotated

from pydantic import Field

import branchwork

RULES = {
    "names": "A name says what a thing is for. No abbreviation but those that the field itself uses.",
    "errors": "An error says what happened, where, and what to do next. No exception is swallowed.",
    "tests": "A change in behaviour comes with a test that fails without it.",
}


class Reviewer(branchwork.BaseAgent):
    """Reviews a change against the house rules, and reports its faults. It changes nothing."""

    abilities = ("review",)
    tools = ("read_file", "list_files", "search_files")
    functions = ("HOUSE_RULE.yaml",)
    prompt = """
You are a reviewer. Look up each house rule that bears on the work, and read the files before you judge them.
Report each fault with its file and line, the worst first. If you find none, say what you looked at.
"""

    def on_house_rule(self, context, topic):
        if topic not in RULES:
            raise branchwork.ToolError(f"There is no such rule. The topics are: {', '.join(RULES)}")
        return RULES[topic]


@branchwork.check
def max_lines(context: branchwork.CheckContext, suffix: str, limit: Annotated[int, Field(ge=1)] = 300):
    """No file whose name ends in the suffix, such as .py, has more lines than the limit."""
    long = []
    for path in sorted(context.workspace.rglob("*")):
        name = path.relative_to(context.workspace)
        # This runs outside the sandbox, so it follows no link that a model may have made.
        skipped = path.is_symlink() or any(part.startswith(".") for part in name.parts)
        if path.name.endswith(suffix) and path.is_file() and not skipped:
            lines = len(path.read_bytes().splitlines())
            long += [f"{name} has {lines} lines, and the limit is {limit}."] * (lines > limit)
    return not long, "\n".join(long)
