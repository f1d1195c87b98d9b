"""Text is read however it was saved, and files are written whole."""

from random import Random

import pytest

from hiergen import InputError, files
from hiergen.files import read_text

from fixtures.files import write


@pytest.mark.parametrize(
    "text", ["\n" * 10, "1\n0\n", "ab", "( [ ] ) { < > }\n", "é\n", "“a” ‘b’\n"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_short_and_odd_texts_are_not_taken_for_another_encoding(text, encoding, tmp_path):
    (tmp_path / "f").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "f") == text


@pytest.mark.parametrize("symbol", "→−≤")
def test_utf_8_whose_symbols_would_look_tidier_as_windows_1252_is_read_as_utf_8(symbol, tmp_path):
    text = "| `a` | the --x (one, two); |\n" * 2 + f"a {symbol} b\n"
    assert read_text(write(tmp_path / "f", text)) == text


def test_valid_utf_8_is_never_misread(tmp_path):
    rng = Random(1)
    pieces = [*"→−≤éÖßñ’“×…中я😀|()'\t\n\x01", " -> ", "S", "yak ", "# coding: cp1252\n"]
    for length in [1, 2, 3, 10, 100, 5_000] * 40:
        text = "".join(rng.choices(rng.sample(pieces, 4), k=length))
        assert read_text(write(tmp_path / "f", text)) == text


def test_one_letter_of_windows_1252_is_found_at_the_end_of_a_long_file(tmp_path):
    text = "the yak does swim .\n" * 5_000 + "Löwe\n"
    (tmp_path / "f").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "f") == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_byte_order_mark_is_refused_with_the_remedy(encoding, tmp_path):
    (tmp_path / "f").write_bytes("der Löwe\n".encode(encoding))
    with pytest.raises(InputError, match=r"f:1: .*If it is UTF-16, save it as UTF-8"):
        read_text(tmp_path / "f")


def test_two_writers_with_one_process_id_do_not_share_a_scratch_file(tmp_path):
    with files.whole_file(tmp_path / "f") as first, files.whole_file(tmp_path / "f") as second:
        first.write_text("first")
        second.write_text("second")
        assert first.name.startswith(".f.") and first.name.endswith(".partial")
        assert files.contents(tmp_path) == []
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]


def test_a_written_file_has_ordinary_permissions(tmp_path):
    files.write_text(tmp_path / "f", "text")
    assert (tmp_path / "f").stat().st_mode == write(tmp_path / "plain", "text").stat().st_mode
