import pytest
from hypothesis import given
from hypothesis import strategies as st

from liftls.errors import LiftlsError
from liftls.source.encodings import decode
from liftls.source.lines import Lines


def test_only_lf_crlf_and_cr_end_a_line():
    lines = Lines("a\fb\u2028c\x85\nd\r\ne\rf")
    assert [lines.line(n) for n in range(len(lines))] == ["a\fb\u2028c\x85", "d", "e", "f"]


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 6), ("utf-16", 3), ("utf-32", 2)])
def test_columns_count_the_units_of_the_encoding(encoding, column):
    lines = Lines("\né😀x")
    assert lines.position(3, encoding) == (1, column)
    assert lines.offset(1, column, encoding) == 3


def test_positions_past_the_end_are_clamped():
    lines = Lines("ab\r\ncd")
    assert (lines.offset(0, 99), lines.offset(9, 0)) == (2, 6)


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbfx = '\xc3\xa9'\r\n",
        b"#!/bin/python\n# -*- coding: latin-1 -*-\nx = '\xe9'\n",
        b"x = '\xc3\xa9'",
    ],
)
def test_decoding_follows_python_and_loses_nothing(data):
    text, encoding = decode(data)
    assert "x = 'é'" in text
    assert text.encode(encoding) == data


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\n\nx = '\xe9'", "line 3 is not valid utf-8"),
        (b"# coding: klingon\n", "unknown encoding `klingon`"),
        (b"# coding: rot13\n", "unknown encoding `rot13`"),
        ("x = 1".encode("utf-16"), "UTF-16"),
        (b"x = 1\0", "null bytes"),
    ],
)
def test_undecodable_bytes_name_the_cause(data, cause):
    with pytest.raises(LiftlsError, match=cause):
        decode(data)


@given(st.text("a\r\n", max_size=12), st.integers(0, 12), st.integers(0, 12), st.text("b\r\n", max_size=4))
def test_an_edited_index_is_that_of_the_edited_text(text, a, b, inserted):
    start, end = sorted((min(a, len(text)), min(b, len(text))))
    fresh, edited = Lines(text[:start] + inserted + text[end:]), Lines(text).edited(start, end, inserted)
    assert (edited.text, len(edited)) == (fresh.text, len(fresh))
    assert all(edited.position(at) == fresh.position(at) for at in range(len(fresh.text) + 1))
