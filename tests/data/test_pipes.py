"""Rows that are answered as they come: malformed ones, and ones that differ from the others."""

import io
import json
import os
import sys
from pathlib import Path

import pytest

from mlf.data.arrivals import as_they_arrive
from mlf.data.load import read_batches
from mlf.data.options import ReadOptions

RELEASED = Path(__file__).parents[1] / "store/released/v1"
MODEL = RELEASED / "text.mlf"
ROLES = ReadOptions(text=("text",), features=("x", "y"), categories=())


@pytest.fixture
def send(monkeypatch):
    """Put bytes into a pipe that is stdin."""
    opened = []

    def send(content):
        reading, writing = os.pipe()
        os.write(writing, content)
        os.close(writing)
        opened.append(io.TextIOWrapper(open(reading, "rb")))  # noqa: SIM115
        monkeypatch.setattr(sys, "stdin", opened[-1])

    yield send
    for file in opened:
        file.close()


def answers(result):
    return [json.loads(line) for line in result.out.splitlines()]


JSONL, CSV = (b"", b'{"text": "trout"}\n'), (b"id,text\n", b"1,trout\n")


@pytest.mark.parametrize(
    ("head", "good", "bad", "cause"),
    [
        (*JSONL, b'{"text": "cut\n', "not valid JSON"),
        (*JSONL, b"[1]\n", "expected one JSON object"),
        (*JSONL, b'{"body": "a trout on the hook"}\n', "no column text"),
        (*CSV, b"2,trout,more\n", "3 fields"),
        (*CSV, b'2,"trout\n', "quote is not closed"),
    ],
)
@pytest.mark.parametrize("source", ["-", "rows"])
def test_a_malformed_row_costs_no_other(mlf_cli, send, source, head, good, bad, cause):
    def predict(content, *more):
        send(content)
        Path("rows").write_bytes(content)
        return mlf_cli("predict", MODEL, source, *more, status=2)

    stopped = predict(content := head + good * 2 + bad + good)
    assert [row["labels"] for row in answers(stopped)] == [["fish"]] * 2
    assert f"line {3 + bool(head)}: " in stopped.err and cause in stopped.err
    *before, error, last = answers(predict(content, "--keep-going"))
    assert before == [last] * 2 and list(error) == ["error"] and cause in error["error"]


def test_bytes_that_are_no_utf8_are_the_whole_files_fault(mlf_cli, send):
    send(b'{"text": "trout"}\n{"text": "caf\xe9"}\n')
    assert "line 2: not UTF-8" in mlf_cli("predict", MODEL, "-", "--keep-going", status=2).err


def test_a_malformed_first_line_is_no_plain_text(mlf_cli, send):
    send(b'{text: 1\n{"text": "trout"}\n')
    first, second = answers(mlf_cli("predict", MODEL, "-", "--keep-going", status=2))
    assert "not valid JSON" in first["error"] and second["labels"] == ["fish"]


def test_an_error_is_answered_before_the_next_row_is_sent(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", 0) as sender, as_they_arrive():
        monkeypatch.setattr(sys, "stdin", stdin)
        batches = read_batches("-", ROLES)
        sender.write(b'{"text": "a"}\n{"text\n')
        assert next(batches).texts == ["a"] and next(batches).refusal.line == 2
        sender.write(b'{"text": "b"}\n')
        assert next(batches).texts == ["b"]
        batches.close()


def test_numbered_features_keep_going_too(mlf_cli):
    Path("a.svm").write_text("1 1:1\n1 1:x\n1 2:1\n")
    rows = answers(mlf_cli("predict", RELEASED / "numbered.mlf", "a.svm", "--keep-going", status=2))
    assert ["error" in row for row in rows] == [False, True, False]


def test_errors_go_into_json_lines_only_and_are_not_evaluated(mlf_cli):
    Path("a.csv").write_text("text,labels\ntrout,fish\na,b,c\n")
    command = ("predict", MODEL, "a.csv", "--keep-going", "-o")
    assert "JSON Lines only" in mlf_cli(*command, "p.csv", status=2).err
    assert "1 of 2 rows were refused" in mlf_cli(*command, "p.jsonl", status=2).err
    assert "line 2: this row has an error" in mlf_cli("evaluate", "p.jsonl", "a.csv", status=2).err


@pytest.mark.parametrize(
    ("head", "rows"),
    [
        (
            b"",
            [
                b'{"text": "a", "x": 1}\n',
                b'{"ID": 4, "Text": "b", "x": "1,5", "y": 2}\n',
                b'{"text": "c", "x": "1.250", "y": 0.5}\n',
                b'{"x": 1, "y": 1}\n',
                b'{"text": "d", "y": "1,250"}\n',
            ],
        ),
        (b"text;x;y\n", [b"a;1,5;2\n", b"b;1.250;2\n", b"c;2.5;\n"]),
    ],
)
def test_a_row_in_a_pipe_is_read_as_it_is_alone(send, head, rows):
    def read(content):
        send(head + content)
        with as_they_arrive():
            return [
                b.refusal.cause
                if b.refusal
                else (b.texts[at], b.ids and b.ids[at], str(b.values.toarray()[at]))
                for b in read_batches("-", ROLES)
                for at in range(len(b) or 1)
            ]

    alone = [found for row in rows for found in read(row)]
    assert read(b"".join(rows)) == alone == read(b"".join(rows[::-1]))[::-1]
    assert "1.5" in str(alone) and "1.25" in str(alone)


def test_a_file_keeps_its_one_decimal_mark(tmp_path):
    (tmp_path / "a.csv").write_text("text;x;y\na;1.250;2\nb;1,5;2\n")
    with as_they_arrive():
        [batch] = read_batches(tmp_path / "a.csv", ROLES)
    assert batch.values.toarray()[:, 0].tolist() == [1250, 1.5]


def test_format_text_takes_each_line_and_a_doubtful_header_draws_a_warning(mlf_cli, send):
    lines = ["text, or call about the trout", "", '{"a": "oven"}', "__label__x a\tb"]
    send("\n".join(lines).encode())
    result = mlf_cli("predict", MODEL, "-", "--format", "text", "--with-input")
    assert [row["text"] for row in answers(result)] == lines
    send(b"text, or call\ntrout, bait\n")
    assert "is taken for a header; --format text" in mlf_cli("predict", MODEL, "-").err
    send(b"id,text\n1,trout\n")
    assert not mlf_cli("predict", MODEL, "-").err
