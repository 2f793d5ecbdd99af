"""The one rule for what is a secret: which files hold secrets, and which of their values are secret."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

MOST_VALUES = 500  # From one file.
EXAMPLES = ("example", "sample", "template", "dist")

_NOTHING_ELSE = re.compile(
    r"\.env([._-].*)?|.+\.env|(.+\.)?env\.(local|dev|development|staging|prod|production)|\.envrc(\..+)?|\.dev\.vars(\..+)?"
    r"|[._]netrc|\.git-credentials|\.pgpass|\.htpasswd|id_(rsa|dsa|ecdsa|ed25519)([_-][\w-]+)?|.+\.(pem|key|ppk|p8)"
)
_AMONG_SETTINGS = re.compile(
    r"\.(npmrc|pypirc|condarc|yarnrc(\.yml)?|flaskenv|my\.cnf|s3cfg|dockercfg|gitmodules)|pip\.(conf|ini)|kubeconfig"
    r"|\.(boto|databrickscfg|terraformrc|sentryclirc|pg_service\.conf)|rclone\.conf|.+\.(tfvars(\.json)?|kubeconfig)"
    r"|\.?(credentials|secrets)(\.(sh|txt))?|\.?(credentials|secrets)(\.\w+)?\.(json|toml|ya?ml|ini|properties)"
    r"|(auth|client_secret.*|.*service[_-]?account.*|.*-adminsdk-.*)\.json"
)
_IN_A_TOOLS_FOLDER = re.compile(
    r"(\.git/(.+/)?config(\.worktree)?|\.(kube|bundle)/config|\.docker/config\.json|\.hg/hgrc|\.m2/settings\.xml)$"
)
_ONE_SECRET = re.compile(
    r"(.*/)?(\.?secrets/[\w-]+|([\w.-]*[._-])?(token|(api|secret)[_-]?key|password|vault[_-]pass)|[\w-]+[_-](key|rsa|ed25519))"
    r"(\.txt)?"
)
_SETTINGS = re.compile(
    r"(.*[._-])?(config|conf|(app)?settings|application|database|compose|values|mcp|parameters|secrets?|credentials|keys)"
    r"([._-].*)?\.(json|ya?ml|toml|ini|conf|cfg|xml|py|php|js)|token\.json|.+\.(properties|tfstate)|(nuget|web)\.config"
)
_PRIVATE_SETTINGS = re.compile(r"(.*[._-])?(local|mcp|wp-config)[._-].*|.+\.tfstate")
_BACKUP = re.compile(r"(~|[._-](bak|backup|old|orig|save)|\.\d+| copy)+$")

_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|credential|mnemonic|seed_phrase|(key|token)s?_|(?<!by)(?<!com)pass_|_(pwd?|salt|pin)_"
    r"|_(auth(ident)?|cookie)_$"
)
# Among a program's settings, a mere `key` is more often a column's or a cache's.
_SURELY_SECRET = re.compile(r"secret|passw|pass$|token$|(api|access|private)[_.-]?key", re.IGNORECASE)
_ABOUT_A_SECRET = re.compile(
    r"_(public|publishable)_|_(url|uri|path|file|dir|host|port|name|user|username|id|type|method|mode|provider|backend"
    r"|algorithm|header|prefix|length|ttl|expir\w*|enabled|domain|region|issuer|audience|helper|tokens"
    r"|endpoint|server|email|bucket|table|arn)_$"
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]++)["']?[ \t]*(?:=|:(?![/\w]))[ \t]*"""
    r"""(?:"(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>[^']*+)'|(?P<bare>[^\s{\[].*?)(?=\s+#|\s*$|;?\s+(?:export\s+)?\w+=))"""
)
_OTHER_ASSIGNMENTS = (
    re.compile(r"<(?P<name>[\w.-]++)>(?P<bare>[^<]+)</"),
    re.compile(r"""\b(?:key|name)="(?P<name>[\w.:-]++)"\s+value="(?P<double>[^"]+)"""),
    re.compile(r"""define\(\s*['"](?P<name>\w++)['"]\s*,\s*(?:"(?P<double>[^"]+)"|'(?P<single>[^']+)')"""),
)
# A value over several lines: a block of YAML, or quoted text.
_LONG_VALUES = (
    re.compile(r"^( *+)(?P<name>[\w.-]++): *[|>][+-]? *\n(?P<lines>(?:\1 .*\n?)+)", re.MULTILINE),
    re.compile(r"""^(?:export )?(?P<name>\w++)=(["'])(?P<lines>[^"'\n]*+\n[^"']*+)\2""", re.MULTILINE),
)
_NETRC = re.compile(r"""(?<!\S)(?P<name>password|account)\s+(?:"(?P<double>[^"]*)"|(?P<bare>\S+))""")
_LAST_FIELD = re.compile(r"^[^#].*?(?<!\\):(?P<bare>(?:[^:\\]|\\.)+)$")
_IN_URL = re.compile(r"://(?P<user>[^\s/:@]*+)(?::(?P<password>[^\s/]+))?@")
_IN_QUERY = re.compile(r"[?&;](?P<name>[\w-]+)=(?P<bare>[^\s&;\"']+)")
_IN_HEADER = re.compile(r"\b(?:bearer|basic) (?P<bare>[\w.+/=~-]{8,})", re.IGNORECASE)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?)(?:-----END|\Z)", re.DOTALL)
_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_A_PLACE = re.compile(r"\w+://.*|(/[\w.-]+){2,}|[\w./-]+\.(json|pem|key|p12|crt|ya?ml|txt)")
_NOT_A_VALUE = re.compile(
    r"(?i:true|false|yes|no|on|off|none|null|\d{0,3})|\$([A-Z_\d]+|[a-z_]+|[{(].*)|[|>][+-]?|<.*>"
    r"|(~|\.\.?)/.*|\[secret .*"
)


class Value(NamedTuple):
    """A value that ordinary text may hold too, such as `postgres`, is a secret only between `before` and `after`."""

    name: str
    text: str
    before: str = ""
    after: str = ""


def is_secret(name: str) -> bool:
    """Whether a file of this name is there for its secrets alone, so that the file tools stay out of it."""
    return bool(_NOTHING_ELSE.fullmatch(name := _plain(name))) and not _is_example(name)


def holds_secrets(path: str) -> bool:
    """As `is_secret`, and also files that have them among other settings, such as `.npmrc` and `.git/config`."""
    name = path.rpartition("/")[2]
    among_settings = _AMONG_SETTINGS.fullmatch(_plain(name)) and not _is_example(name)
    return is_secret(name) or bool(among_settings or _IN_A_TOOLS_FOLDER.search(path))


def may_be_one_secret(path: str) -> bool:
    """Such as `token.txt` or `deploy_key`. A program can have such a name too, so the content decides."""
    return bool(_ONE_SECRET.fullmatch(path.lower()))


def is_settings(name: str) -> bool:
    """A program's settings, such as `config.yaml`. They hold real secrets only where they are kept out of git."""
    return bool(_SETTINGS.fullmatch(_plain(name))) and not _is_example(name)


def is_private_settings(name: str) -> bool:
    """Whether the name alone says that, as with `settings.local.json`."""
    return bool(_PRIVATE_SETTINGS.fullmatch(_plain(name)))


def is_dotenv(name: str) -> bool:
    """Branchwork's own keys may be in these, so a sandbox that can hide a file hides them."""
    return f"{name}.".startswith(".env.") and is_secret(name)


def is_random(text: str) -> bool:
    """Whether it has a long stretch that no person would make up, whatever it is called."""
    return any(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", run)) > 1 or _mixes_case(run) for run in _RUN.findall(text))


def values_in(path: str, text: str, example: str = "") -> list[Value]:
    """The secrets in a file. What its `example` file shows too is a placeholder, unless it is random."""
    found = islice(_values(path, text.replace("\r\n", "\n")), MOST_VALUES)
    return [each for each in found if is_random(each.text) or each.before + each.text not in example]


def _plain(name: str) -> str:
    """A backup holds what its original does."""
    return _BACKUP.sub("", name.lower().rstrip(". "))


def _is_example(name: str) -> bool:
    first, *others = name.lower().split(".")
    if others and others[-1] in ("json", "yaml", "yml", "toml", "ini", "py", "php", "js", "properties"):
        others.pop()
    return first in EXAMPLES or bool(others and re.split("[_-]", others[-1])[-1] in EXAMPLES)


def _values(path: str, text: str) -> Iterator[Value]:
    name = path.rpartition("/")[2]
    bodies = [key[1].replace("\\n", "\n") for key in _PRIVATE_KEY.finditer(text)]
    for number, line in enumerate((line for body in bodies for line in body.split() if len(line) >= 8), 1):
        yield Value(f"{name}:{number}", line)
    # A certificate is public.
    text = re.sub(r"(?s)-----BEGIN .*?(-----END [A-Z ]*-----|\Z)", "", text)
    if may_be_one_secret(path) and not holds_secrets(path):
        alone = re.fullmatch(r"\s*(?:[\w-]+=(?=[^=\s]))?(\S{1,5000})\s*", text)
        yield from [Value(name, alone[1])] if alone and _stands_out(alone[1]) else []
        return
    if _plain(name).endswith("netrc"):
        yield from (value for match in _NETRC.finditer(text) for value in _in_place("password", match))
        return
    lines = [line.strip() for line in text.splitlines() if len(line) < 20_000]
    forms = (_ASSIGNMENT, *_OTHER_ASSIGNMENTS)
    assignments = [match for line in lines for form in forms for match in form.finditer(line)]
    if is_settings(name) and not holds_secrets(path):
        assignments = [match for match in assignments if _is_surely_secret(match, name)]
    for long in (match for form in _LONG_VALUES for match in form.finditer(text) if _names_a_secret(match["name"])):
        rows = (line.strip() for line in long["lines"].splitlines() if not _ASSIGNMENT.match(line.strip(" =")))
        yield from (Value(long["name"], row) for row in rows if _stands_out(row))
    harmless = {match[match.lastgroup or 0] for match in assignments if not _names_a_secret(match["name"])}
    for match in assignments:
        value = match[match.lastgroup or 0]
        if _names_a_secret(match["name"]) and not _A_PLACE.fullmatch(value):
            yield from _in_place(match["name"], match, ordinary=value in harmless)
        elif name not in ("config", "config.worktree", ".gitmodules") and "PUBLIC" not in match["name"].upper():
            # The rest of an address or a path is found in ordinary text too.
            parts = re.split(r"[/?&=:@\s]", value) if re.search(r"://|^[/~.]|\s", value) else [value]
            yield from (Value(match["name"], part) for part in parts if is_random(part))
    for number, line in enumerate(lines, 1):
        yield from _in_addresses(line)
        if _plain(name) in (".pgpass", ".htpasswd"):
            yield from (value for match in _LAST_FIELD.finditer(line) for value in _in_place("password", match))
        elif is_secret(name) and re.fullmatch(r"(?![a-z_]+$)[\w+][\w+/.-]{7,}={0,2}(?<![A-Z_]=)", line):
            yield from [Value(f"{name}:{number}", line)] if is_random(line) or line[-1] != "=" else []


def _is_surely_secret(assignment: re.Match[str], file: str) -> bool:
    if assignment.lastgroup == "bare" and file.endswith((".py", ".php", ".js")):
        return False  # An expression.
    name, value = assignment["name"], assignment[assignment.lastgroup or 0]
    return _names_a_secret(name) and bool(_SURELY_SECRET.search(name) or is_random(value))


def _in_addresses(line: str) -> Iterator[Value]:
    for match in _IN_URL.finditer(line):
        user, password = match["user"], match["password"] or ""
        if is_random(user) or (not password and len(user) >= 16):
            yield Value("token", user)
        if not _NOT_A_VALUE.fullmatch(password):
            anywhere = _stands_out(password) and password != user
            yield Value("password", password) if anywhere else Value("password", password, f"://{user}:", "@")
            yield from [Value("password", unquote(password))] if anywhere and "%" in password else []
    for match in _IN_QUERY.finditer(line):
        yield from _in_place(match["name"], match) if _names_a_secret(match["name"]) else ()
    yield from (Value("token", match["bare"]) for match in _IN_HEADER.finditer(line) if _stands_out(match["bare"]))


def _in_place(name: str, match: re.Match[str], ordinary: bool = False) -> Iterator[Value]:
    """The value is the match's last group."""
    group = match.lastgroup or 0
    value = match[group]
    if _NOT_A_VALUE.fullmatch(value) or value.lower() in name.lower():
        return
    if is_random(value) or (_stands_out(value) and not ordinary):
        yield Value(name, value)
        # A program that has read the file prints it without the file's escapes.
        if (plain := re.sub(r"\\(.)", r"\1", value).strip("`")) != value and _stands_out(plain):
            yield Value(name, plain)
    else:
        yield Value(name, value, match.string[match.start() : match.start(group)])


def _names_a_secret(name: str) -> bool:
    words = "_" + re.sub(r"[.-]|(?<=[a-z])(?=[A-Z])", "_", name).lower() + "_"
    return bool(_SECRET_NAME.search(words)) and not _ABOUT_A_SECRET.search(words)


def _stands_out(value: str) -> bool:
    """Whether it is unlikely to be a word or a number of ordinary text."""
    return len(value) >= 12 or (
        len(value) >= 6 and all(re.search(kind, value) for kind in (r"[^\W\d]", r"[^a-zA-Z_. -]"))
    )


def _mixes_case(run: str) -> bool:
    return len(re.findall(r"[a-z][A-Z]", run)) > len(run) / 5
