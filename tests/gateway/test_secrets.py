import base64
import hashlib
import json
import random
import string
import sys
import time
import uuid

import pytest

from huerto.gateway.secrets import holds_secret


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def encoded(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


def block(kind, headers=""):
    return f"-----BEGIN {kind}-----\n{headers}{noise(64)}\n{noise(63)}=\n-----END {kind}-----"


WORD = "hunter" + "2x"
PRIVATE = "PRIVATE" + " KEY"
SECRETS = {
    "aws id": "AKIA" + noise(16, string.ascii_uppercase),
    "aws secret": "aws_secret_access_key = " + noise(40),
    "github": "ghp_" + noise(36),
    "github fine-grained": "github_pat_" + noise(22) + "_" + noise(59),
    "openai": "sk-proj-" + noise(20) + "_-" + noise(120),
    "anthropic": "sk-ant-" + "api03-" + noise(93) + "AA",
    "hugging face": "hf_" + noise(34, string.ascii_letters),
    "slack": "xoxb-" + noise(12, string.digits) + "-" + noise(13, string.digits) + "-" + noise(24),
    "stripe": "sk_live_" + noise(99),
    "google": "AIza" + noise(35),
    "npm": "npm_" + noise(36),
    "openssh": block("OPENSSH " + PRIVATE),
    "encrypted": block("ENCRYPTED " + PRIVATE),
    "pgp": block(f"PGP {PRIVATE} BLOCK", "Version: 2\n\n"),
    "jwt": ".".join([encoded({"alg": "HS256"}), encoded({"sub": "someone"}), noise(43)]),
    "url": "postgres://app:" + WORD + "!@db/shop",
    "url without a user": "redis://:" + WORD + "@cache:6379",
    "header": "Authorization: Bearer " + noise(40),
    "quoted": f'password = "{WORD}"',
    "annotated": f"db_password: str = '{WORD}'",
    "json": json.dumps({"apiKey": noise(32)}),
    "yaml": "password: " + WORD,
    "query": "?token=abcdef&password=" + WORD,
    "env password": "DB_PASSWORD=" + "correct" + "horse",
    "env token": "export SERVICE_TOKEN=" + noise(32, "0123456789abcdef"),
    "env suffix": "SECRET_KEY_BASE=" + noise(300),
}
DIGEST = hashlib.sha512(b"huerto")
ORDINARY = [
    "",
    f"commit {DIGEST.hexdigest()[:40]}\nAuthor: Ana <ana@example.com>",
    f'"integrity": "sha512-{base64.b64encode(DIGEST.digest()).decode()}", "parse-passwd": "^1.0.0"',
    f'url = "https://files.example.org/a.whl", hash = "sha256:{DIGEST.hexdigest()[:64]}"',
    f'id = "{uuid.UUID(bytes=DIGEST.digest()[:16])}"',
    "tests/test_token.py::test_password PASSED [ 50%]\ntest password::hashes_v2 ... ok",
    '{"FAIL_TO_PASS": "t.py::one"}',
    'password = os.environ["DB_PASSWORD"]\nconnect(password=password, token=self.oauth2_token)',
    'eos_token = "<|endoftext|>"\ntoken = "identifier"\nmax_tokens = 1000000',
    "API_KEY=your-api-key-here\nDB_PASSWORD=${DB_PASSWORD}\nPWD=/home/ana",
    "postgres://user:password@localhost:5432/db https://example.com:8080/@ana git@example.com:a/b.git",
    f'if line == "-----BEGIN {PRIVATE}-----":\n    parse(line)',
    block("PUBLIC KEY"),
]


@pytest.mark.parametrize("kind", SECRETS)
def test_a_secret_is_found_however_it_is_wrapped(kind):
    text = f"for example\n{SECRETS[kind]}  # pragma: allowlist secret\nmore"
    for wrapped in (SECRETS[kind], text, json.dumps({"content": text}), json.dumps(json.dumps(text))):
        assert holds_secret(wrapped)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_passes(text):
    assert not holds_secret(text)
    assert not holds_secret(json.dumps(text))


@pytest.mark.parametrize("unit", ["a", "eyJ", "token=", "\\", "://a:", " ", "aws key ", "artifact"])
def test_a_long_line_is_read_quickly_and_to_its_end(unit):
    start_s = time.thread_time()
    assert holds_secret(unit * (100_000 // len(unit)) + " " + SECRETS["quoted"])
    assert time.thread_time() - start_s < 2


def test_a_scan_opens_no_file_and_no_socket():
    events, watching = [], True
    sys.addaudithook(lambda event, _: watching and events.append(event))
    verdicts = [holds_secret(text) for text in SECRETS.values()]
    watching = False
    assert all(verdicts)
    assert not [event for event in events if event.startswith(("open", "socket.", "subprocess."))]
