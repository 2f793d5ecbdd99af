"""Reading a subtask's result as the type that it declares."""

from itertools import islice
from typing import Any

from branchwork.data_structure.text import one_line
from branchwork.models.loose_json import BadJson, dumps, loads

Schema = dict[str, Any]

_SHOWN = 5


class BadValue(Exception):
    """The message goes to whoever gave the result."""


def as_json(result: str, schema: Schema, words: bool = True) -> str:
    """The result as strict JSON. Where a string is wanted, bare `words` are one. Raises BadValue."""
    try:
        faults = faults_in(value := loads(result), schema)
    except BadJson as error:
        faults = str(error)
    if not faults:
        return dumps(value)
    if words and not faults_in(result, schema):
        return dumps(result)
    raise BadValue(f"The result must be JSON alone, matching the schema that was asked for: {faults}")


def faults_in(value: Any, schema: Schema) -> str:
    """Where the value does not match the schema, or "" if it does."""
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With a registry of its own, it fetches no schema from the network.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        faults = list(islice(validator.iter_errors(value), _SHOWN))
    except (Unresolvable, RecursionError) as error:
        return f"the schema has a $ref that leads nowhere ({one_line(str(error), 100)})"
    return "; ".join(f"at {each.json_path}, {_short(each.message)}" for each in faults)


def _short(message: str) -> str:
    """It starts with the value, which may be long, and ends with the fault."""
    return message if len(message) <= 200 else f"{message[:80]}…{message[-120:]}"
