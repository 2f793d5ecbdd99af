"""The parts of the fold. Each `apply_` function takes its own kinds of event, and says whether it knew this one."""
