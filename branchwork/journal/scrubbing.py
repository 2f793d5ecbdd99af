"""Making a record fit to store: without secrets, and in text that UTF-8 can carry."""

from typing import Any, TypeVar

from pydantic import BaseModel, SecretStr

from branchwork.config.secrets import Secrets
from branchwork.data_structure.text import encodable

R = TypeVar("R", bound=BaseModel)


def scrubbed(record: R, *keys: SecretStr | None) -> R:
    """The record without these API keys."""
    return without(Secrets(keys=keys), record)


def without(secrets: Secrets, record: R) -> R:
    """The record with every text in it scrubbed, at any depth."""
    return record if _plainly_clean(record, secrets) else _scrub(record, secrets)


def _plainly_clean(record: BaseModel, secrets: Secrets) -> bool:
    """Nearly every record is, and one look at its JSON is far quicker than a walk through it."""
    try:
        text = record.model_dump_json(warnings=False)
    except ValueError:
        return False
    unescaped = text.replace("\\\\", "\0").replace('\\"', '"').replace("\\t", "\t").replace("\0", "\\")
    return "\ufffd" not in text and not secrets.are_in(unescaped)


def _scrub(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, str):
        return secrets.hide_known(encodable(value))
    if isinstance(value, BaseModel):
        # With its path changed, a run would resume in another folder.
        fields = {name: _scrub(item, secrets) for name, item in vars(value).items() if name != "workspace"}
        changed = {name: item for name, item in fields.items() if item != getattr(value, name)}
        return value.model_copy(update=changed) if changed else value
    if isinstance(value, dict):
        return {_scrub(name, secrets): _scrub(item, secrets) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_scrub(item, secrets) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value
