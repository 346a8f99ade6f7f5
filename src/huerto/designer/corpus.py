"""Documents for the Designer to draw on. A passage may leave the machine, so none holds what is private."""

from __future__ import annotations

import os
import random
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import accumulate, islice
from pathlib import Path

from huerto.errors import InputError
from huerto.gateway.secrets import holds_secret
from huerto.sandbox.listing import holds_answers, source_files

_MAX_CHARS = 16_000_000  # read of one file, or of a data set
_MAX_ROWS = 5000  # of a data set
_MAX_WEIGHT = 20_000  # bytes, so that one log or lock file does not crowd out the rest
_TRIES = 300  # documents at random, and then as many again in turn
_AROUND = 4000  # characters searched for secrets on each side: a private key is known only by its first line
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]{3,}+(?![^\W_])")
_HUB = re.compile(r"hf:(\w[\w.-]*/\w[\w.-]*)(?::(.+))?")


@dataclass(frozen=True)
class Document:
    name: str  # of a passage, with its first line: notes/a.md:12
    text: str


@dataclass(frozen=True)
class Corpus:
    name: str
    size: int
    read: Callable[[int], Document]  # only what is drawn is read
    totals: Sequence[int]  # the running sum of the documents' weights

    @classmethod
    def named(cls, name: str) -> Corpus:
        """A folder, a git repository, one file, or hf:OWNER/NAME[:COLUMN]."""
        if name.startswith("hf:"):
            corpus = cls.of(_rows(name), name)
        else:
            folder, files = _files(name)
            corpus = cls(name, len(files), lambda n: _read(folder, files[n][0]), _totals(files))
        if not any(_WORD.search(corpus.read(n).text) for n in range(corpus.size)):
            raise InputError(
                f"The corpus {name} has no text. Name one with words in UTF-8 text files. "
                "Dot files, ignored files, links and files of tasks do not count."
            )
        return corpus

    @classmethod
    def of(cls, documents: Sequence[Document], name: str = "of documents") -> Corpus:
        kept = [Document(each.name, each.text.replace("\r\n", "\n")) for each in documents if each.text]
        return cls(name, len(kept), kept.__getitem__, _totals([(each.name, len(each.text)) for each in kept]))

    def draw(
        self, dice: random.Random, max_chars: int, allows: Callable[[str], bool] = lambda _: True
    ) -> Document:
        """A passage with words in it, of whole lines unless one alone is too long."""
        for document in islice((each for each in self._documents(dice) if each.text), 2 * _TRIES):
            text = document.text
            start, end = _span(text, dice.randrange(len(text)), max_chars)
            passage = text[start:end].rstrip()
            # `allows` knows lines, so it also sees the rest of one that is cut.
            lines = text[text.rfind("\n", 0, start) + 1 : end] + text[end : end + _AROUND].partition("\n")[0]
            if (
                _is_wordy(passage)
                and allows(passage)
                and allows(lines)
                and not holds_secret(text[max(0, start - _AROUND) : end + _AROUND])
                and not holds_secret(passage)
            ):
                return Document(f"{document.name}:{text.count('\n', 0, start) + 1}", passage)
        raise InputError(
            f"The corpus {self.name} gives no passage of at most {max_chars} characters that has words, "
            "and neither a secret nor held-out code. Name a corpus with more prose."
        )

    def _documents(self, dice: random.Random) -> Iterator[Document]:
        """Chance alone would miss a few texts among many pictures."""
        for _ in range(_TRIES if self.size else 0):
            yield self.read(dice.choices(range(self.size), cum_weights=self.totals)[0])
        yield from map(self.read, dice.sample(range(self.size), self.size))


def _totals(sizes: Sequence[tuple[str, int]]) -> list[int]:
    return [*accumulate(min(size, _MAX_WEIGHT) for _, size in sizes)]


def _span(text: str, at: int, max_chars: int) -> tuple[int, int]:
    """The lines from the one at this place, which is moved back if it is near the end."""
    at = min(at, max(0, len(text) - max_chars // 2)) if len(text) > max_chars else 0
    start = text.rfind("\n", 0, at) + 1
    if at - start > max_chars:
        start = text.rfind(" ", at - max_chars // 2, at) + 1 or at
    while text.startswith("\n", start):
        start += 1
    if len(text) <= (limit := start + max_chars):
        return start, len(text)
    return start, next((end for gap in "\n " if (end := text.rfind(gap, start, limit + 1)) > start), limit)


def _is_wordy(passage: str) -> bool:
    """Not a table of numbers, hashes or base64. A script without spaces has few words, but long ones."""
    words = _WORD.findall(passage)
    letters = sum(map(len, words))
    is_several = len(set(words)) >= 3 or (letters >= 10 and not "".join(words).isascii())
    return is_several and letters >= 0.4 * len("".join(passage.split()))


def _files(name: str) -> tuple[Path, list[tuple[str, int]]]:
    try:
        if (path := Path(name).expanduser().resolve()).is_dir():
            folder, found = path, [*source_files(path)]
        else:
            folder, found = path.parent, [(path.name, path.stat())]
    except (OSError, ValueError) as error:
        raise InputError(
            f"The corpus {name} cannot be read: {error}. Name a folder, a file or hf:OWNER/NAME."
        ) from None
    return folder, [
        (file, status.st_size)
        for file, status in found
        if stat.S_ISREG(status.st_mode)
        and status.st_size
        and "/." not in f"/{file}"
        and not fnmatchcase(file.rpartition("/")[2], "*version*.py")  # listed even where git ignores it
    ]


def _read(folder: Path, file: str) -> Document:
    """Without text if it is binary, is gone, has become a link, or holds tasks' answers."""
    name, path = os.fsencode(file).decode(errors="replace"), folder / file
    try:
        if path.resolve() != path or not path.is_file():
            return Document(name, "")
        with path.open(encoding="utf-8-sig") as stream:
            if "\0" not in (text := stream.read(_AROUND)):
                text += stream.read(_MAX_CHARS)
    except (OSError, UnicodeError):
        return Document(name, "")
    return Document(name, "" if "\0" in text or holds_answers(text.partition("\n")[0].encode()) else text)


def _rows(name: str) -> list[Document]:
    """The first rows of the training split. With no column named, each row gives its longest text."""
    if not (found := _HUB.fullmatch(name)):
        raise InputError(f"The corpus {name} is not a data set's name. Write hf:OWNER/NAME[:COLUMN].")
    try:
        from datasets import load_dataset
    except ImportError:
        raise InputError(f"The corpus {name} needs datasets: pip install 'huerto[datasets]'") from None
    (repository, column), documents, chars = found.groups(), list[Document](), 0
    try:
        splits = load_dataset(repository, streaming=True)
        for n, row in enumerate(islice(splits.get("train", next(iter(splits.values()))), _MAX_ROWS)):
            if column and column not in row:
                raise LookupError(f"it has no column {column!r}, only {', '.join(row)}")
            texts = (text for key, text in row.items() if isinstance(text, str) and column in (None, key))
            documents.append(Document(f"hf:{repository}/{n}", max(texts, key=len, default="")))
            if (chars := chars + len(documents[-1].text)) > _MAX_CHARS:
                break
    except Exception as error:  # the library, the hub's client and each format's reader have their own
        raise InputError(
            f"The corpus {name} cannot be read: {error}. Check the name, or save its text in a folder."
        ) from None
    return documents
