"""Tells whether a text holds a credential, in memory and in linear time."""

import re

from detect_secrets.filters.heuristic import is_sequential_string
from detect_secrets.plugins.aws import AWSKeyDetector
from detect_secrets.plugins.discord import DiscordBotTokenDetector
from detect_secrets.plugins.github_token import GitHubTokenDetector
from detect_secrets.plugins.mailchimp import MailchimpDetector
from detect_secrets.plugins.npm import NpmDetector
from detect_secrets.plugins.sendgrid import SendGridDetector
from detect_secrets.plugins.slack import SlackDetector
from detect_secrets.plugins.square_oauth import SquareOAuthDetector
from detect_secrets.plugins.stripe import StripeDetector

# Only `analyze_string` is called: the library's other entries obey pragmas, read files and verify keys.
# Its entropy detectors are left out, as they fire on every hash, and so is Artifactory's, which backtracks.
_DETECTORS = (
    AWSKeyDetector(),
    DiscordBotTokenDetector(),
    GitHubTokenDetector(),
    MailchimpDetector(),
    NpmDetector(),
    SendGridDetector(),
    SlackDetector(),
    SquareOAuthDetector(),
    StripeDetector(),
)
_FORMATS = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        github_pat_\w{50} | glpat-[\w-]{20} | pypi-AgE[\w-]{50}
        | sk-(?:proj|svcacct|admin|ant|or)-[\w-]{40} | sk-[A-Za-z0-9]{32} | hf_[A-Za-z0-9]{34}
        | AIza[\w-]{35} | GOCSPX-[\w-]{28} | ya29\.[\w-]{40}
        | [rs]k_test_[A-Za-z0-9]{24} | whsec_[A-Za-z0-9]{32} | xapp-\d-[\w-]{40}
        | (?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8}  # the library's pattern for a JWT is quadratic
        # The library's misses encrypted and PGP keys. Without a body, a header is code that parses keys.
        | PRIVATE\ KEY(?:\ BLOCK)?----[\s\S]{1,200}?[A-Za-z0-9+/]{40}
    )""",
    re.VERBOSE | re.ASCII,
)
# The library's misses an empty user, and punctuation in the password.
_IN_URL = re.compile(r"""://[^\s:/@"']{0,100}+:([^\s/@"']{3,200}+)@[\w\[]""")
_IN_HEADER = re.compile(r"\b(?:Bearer|Basic) ([\w.~+/=-]{16,200})", re.ASCII)
# The library's is quadratic, and passes any line that has the word "example" in it.
_ASSIGNED = re.compile(
    r"""(?P<name>
        (?P<password>pass(?:word|wd|phrase)|(?<!_to)[_.](?:pass|pwd))
        | secret | token | (?:api|access|account|auth|encryption|private|secret|signing)[_-]?key
    )
    (?P<suffix>_\w{1,20}+)? ["']?\]? (?::\ ?&?str(?:ing)?)? (?P<sign>[ \t]{0,40}+(?::=|=>|[:=])[ \t]{0,40}+)
    (?![:=])
    (?= b?["'](?P<quoted>[^\s"']{6,200}+) (?:["']|(?<=\S{200}))
      | (?P<bare>[^\s"'`,;()\[\]{}]{6,200}+) (?![(\[{]) )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_STAND_IN = re.compile(
    r"^(?:[<{%/~]|\./|\$[A-Za-z_{(])|[$#]\{|\{\w*\}|://|\.\.\.|\*\*\*|xxxx"
    r"|example|placeholder|redacted|change_?me|dummy|^(?:your|fake)"
    r"|^[a-z_.-]*(?:pass(?:word|wd|phrase)?|pwd|secret|token|key)(?:[_.-][a-z_.-]*)?$"
    r"|^[\^>=]*\d+\.\d+\.\d+"  # in a lock file, of a package such as parse-passwd
    r"|^(?:string|hidden|required|optional|include|same-origin)$",
    re.IGNORECASE,
)
_ESCAPE = re.compile(r"\\++(u00[2-7][0-9a-fA-F]|[nrt])?")


def holds_secret(text: str) -> bool:
    """JSON's escapes are undone first, however deeply they nest. No pragma exempts a line."""
    text = _ESCAPE.sub(_unescaped, text)
    return (
        any("EXAMPLE" not in found for detector in _DETECTORS for found in detector.analyze_string(text))
        or any("xxxxxxxx" not in found[0].lower() for found in _FORMATS.finditer(text))
        or any(not _STAND_IN.search(found[1]) for found in _IN_URL.finditer(text))
        or any(_looks_random(found[1]) for found in _IN_HEADER.finditer(text))
        or any(map(_assigns_secret, _ASSIGNED.finditer(text)))
    )


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1] or ""
    return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "r": "\r", "t": "\t", "": ""}[code]


def _assigns_secret(found: re.Match[str]) -> bool:
    value = found["quoted"] or found["bare"]
    # In code, a bare value is a variable. In a .env file it is the thing itself.
    is_literal = found["quoted"] or (found["name"].isupper() and found["sign"] == "=")
    if found["password"] and not found["suffix"]:
        is_variable = not is_literal and re.fullmatch(r"\D+|[A-Za-z_]+[._][\w.]+", value)
        return not (is_variable or _STAND_IN.search(value))
    return _looks_random(value) and bool(is_literal or not re.fullmatch(r"[a-z_]+[._][\w.]+", value))


def _looks_random(value: str) -> bool:
    """A token is as often a parser's or a model's, so its name alone says little."""
    changes = len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]|[A-Z]{2}[a-z]", value))
    return len(value) >= 12 and changes >= 2 and not (_STAND_IN.search(value) or is_sequential_string(value))
