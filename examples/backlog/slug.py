def slug(title: str) -> str:
    """The title as part of an address: lower case, with one hyphen between words."""
    return "-".join(title.lower().split())
