"""Secrets that their own shape gives away, wherever they turn up: in source code, a log or git's history.

A random value that is merely called a token is not among them. A model must be able to use the one that the server
under test has just given it.
"""

import hashlib
import re
from collections.abc import Iterator

from branchwork.config.secret_files import Value, is_random

MASK = re.compile(r"\[secret (token|key|password)\.[0-9a-f]{6}\]")

_VENDORS = (
    r"gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|whsec_|xox[abeprs]-|xapp-|npm_|pypi-|hf_|gsk_|xai-|AIza|GOCSPX-"
    r"|dop_v1_|shpat_|dckr_pat_|hvs\.|AGE-SECRET-KEY-"
)
_TOKENS = (
    re.compile(rf"(?<![\w-])((?:{_VENDORS})[\w-]{{20,400}})", re.A),
    re.compile(r"\b(SG\.[\w-]{22}\.[\w-]{43})", re.A),
    re.compile(r"(?:secret_access_key|SECRET_ACCESS_KEY|ecretAccessKey)\W{1,6}([A-Za-z0-9/+]{40})\b"),
    re.compile(r"(?:hooks\.slack\.com/services/\w+/\w+|discord\.com/api/webhooks/\d+)/([\w-]{20,})", re.A),
)
_REMOTE_PASSWORD = re.compile(r"://[^\s/:@]{0,200}+:([^\s/@]{16,400}+)@(?!localhost|127\.)")
# A page may end within a key, so its END line is not needed.
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----((?:(?!-----).){0,20000}+)", re.DOTALL)
_GENERATED = re.compile(r"(?=[^\W_]*\d)(?=[^\W_]*[a-z])(?=[^\W_]*[A-Z])[^\W_]{24}", re.A)
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{60,}")


def shaped_secrets(text: str) -> Iterator[Value]:
    """Each is named for its digest, so that a mask means the same after a resume."""
    found = [("token", match[1]) for shape in _TOKENS for match in shape.finditer(text)]
    found += (("password", match[1]) for match in _REMOTE_PASSWORD.finditer(text))
    for key in _PRIVATE_KEY.finditer(text):
        if "BEGIN" in text[max(0, key.start() - 20) : key.start()]:
            found += (("key", line) for line in _KEY_LINE.findall(key[1].replace("\\n", "\n")))
    for kind, secret in found:
        if (kind == "key" or is_random(secret) or _GENERATED.search(secret)) and "EXAMPLE" not in secret:
            yield Value(f"{kind}.{hashlib.sha256(secret.encode(errors='replace')).hexdigest()[:6]}", secret)
