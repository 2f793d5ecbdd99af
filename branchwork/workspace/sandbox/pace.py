"""How long this project's commands take, and so how long one that a model wrote may take before it counts as hung."""

from dataclasses import dataclass

LEAST_SECONDS = 300.0
_MARGIN = 5


@dataclass
class Pace:
    """`longest` is of the commands that came to an end, in the workspace or a copy. It is not stored."""

    longest: float = 0.0
    has_timed_a_check: bool = False
    """One of the user's. Until then, nothing says how long the project's tests take."""

    def seconds_for_a_models_check(self, limit: float) -> float:
        return min(limit, max(LEAST_SECONDS, round(_MARGIN * self.longest))) if self.has_timed_a_check else limit
