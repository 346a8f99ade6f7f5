"""Rows come back as they were written, and a broken file is explained."""

import os

import pytest
from pydantic import BaseModel

from huerto.api.wiring import check_writable
from huerto.errors import InputError
from huerto.rows import read_rows, write_rows


class Row(BaseModel):
    name: str
    size: int


def test_rows_come_back_as_written(tmp_path):
    rows = [{"name": "ñ\u2028\n\f", "size": 1}, {"name": "", "size": -2}]
    write_rows(tmp_path / "new" / "rows.jsonl", rows)
    assert [row.model_dump() for row in read_rows(tmp_path / "new" / "rows.jsonl", Row)] == rows


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_bytes('\ufeff{"name": "a\u2028b", "size": 1}\r\n\r\n  \r\n{"name": "c", "size": 2}'.encode())
    assert read_rows(path, Row) == [Row(name="a\u2028b", size=1), Row(name="c", size=2)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"name": "a", "size": "big"}', "'size' is 'big'.*integer"),
        (b'{"name": "a"}', "'size' is missing"),
        (b'{"name": "a", "si', "is not JSON"),
        (b"[1, 2]", "is not a JSON object"),
        (b'{"name": "\xf1", "size": 1}', "0xf1 is not UTF-8"),
    ],
)
def test_a_broken_row_is_named_by_file_and_line(tmp_path, line, cause):
    path = tmp_path / "rows.jsonl"
    path.write_bytes(b'{"name": "a", "size": 1}\n\n' + line)
    with pytest.raises(InputError, match=f"rows.jsonl, line 3: .*{cause}"):
        read_rows(path, Row)


@pytest.mark.parametrize(("name", "cause"), [("absent", "no file"), (".", "a folder"), ("blank", "is empty")])
def test_a_path_without_rows_is_explained(tmp_path, name, cause):
    (tmp_path / "blank").write_text("\n")
    with pytest.raises(InputError, match=cause):
        read_rows(tmp_path / name, Row)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "rows.jsonl"
    write_rows(path, [{"size": 1}])
    with pytest.raises(TypeError):
        write_rows(path, [{"size": 2}, {"size": object()}])
    with pytest.raises(InputError, match="Cannot write"):
        write_rows(path / "below.jsonl", [{"size": 2}])
    assert path.read_text() == '{"size": 1}\n'
    assert list(tmp_path.iterdir()) == [path]


def test_a_pipe_or_a_device_is_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for write in (lambda: write_rows(pipe, [{}]), lambda: check_writable(pipe, print)):
        with pytest.raises(InputError, match="pipe"):
            write()
    assert pipe.is_fifo()
