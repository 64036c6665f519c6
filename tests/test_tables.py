import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fontid.utils.errors import FontidError
from fontid.utils.files import replace_atomically
from fontid.utils.tables import parse_integer, read_table

EXPECTED_ROWS = [{"path": "a b.png", "family": "Né, Sans"}]


@pytest.mark.parametrize(
    "text",
    [
        'path,family\na b.png,"Né, Sans"\n',
        '\ufeffpath,family\r\n\r\na b.png,"Né, Sans"\r\n,\r\n',
        "My labels\n\nPath; Family \na b.png ;Né, Sans",
        '```csv\n"path";"family"\n"a b.png" ;"Né, Sans"\nPath;Family\n```\n',
        "path\tfamily\ra b.png\tNé, Sans\r",
        "path;family;\na b.png;Né, Sans;;\n",
    ],
)
def test_common_csv_dialects_give_the_same_rows(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "t.csv", ["path", "family"]) == EXPECTED_ROWS


@pytest.mark.parametrize(
    ("data", "cause"), [("path,family".encode("utf-16"), "UTF-8"), (b"a,b\n1,2", "header")]
)
def test_invalid_table_error_names_the_cause(tmp_path, data, cause):
    (tmp_path / "t.csv").write_bytes(data)
    with pytest.raises(FontidError, match=cause):
        read_table(tmp_path / "t.csv", ["path", "family"])


@pytest.mark.parametrize(
    "rows",
    [
        'b.png,"Lato\nc.png,Lato\n',
        'b.png,"Lato',
        'b.png,"Lato\nc.png,Lato"\n',
        'b.png,Lato,"note\nc.png,"Lato"\n',
        'b.png,Lato,"note\n' + "c.png,Lato\n" * 20_000,
    ],
    ids=range(5),
)
def test_unclosed_quote_error_names_the_line(tmp_path, rows):
    valid_prefix = 'Labels\npath,family,note\na.png,Lato,"two\nlines"\n'
    (tmp_path / "t.csv").write_text(valid_prefix)
    assert read_table(tmp_path / "t.csv", ["path", "family"])[0]["note"] == "two\nlines"
    (tmp_path / "t.csv").write_text(valid_prefix + rows)
    with pytest.raises(FontidError, match="quote on line 5 "):
        read_table(tmp_path / "t.csv", ["path", "family"])


@pytest.mark.parametrize("row", ["Né, Sans,500", "Lato,12,500"])
def test_unquoted_delimiter_is_rejected_instead_of_truncating_the_value(tmp_path, row):
    (tmp_path / "t.csv").write_text(f"family,monthly_downloads\nCabin,7\n{row}\n", "utf-8")
    with pytest.raises(FontidError, match="more cells on line 3 "):
        read_table(tmp_path / "t.csv", ["family"])


@given(
    st.lists(st.tuples(*[st.text('aé1 ,;\t"', min_size=1).map(str.strip).filter(bool)] * 2)),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_rows_round_trip_with_any_delimiter(tmp_path, rows, delimiter, quoting):
    with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(
            [("path", "family"), *rows]
        )
    expected = [{"path": path, "family": family} for path, family in rows]
    assert read_table(tmp_path / "t.csv", ["path", "family"]) == expected


def test_failed_atomic_write_preserves_the_existing_file(tmp_path):
    path = tmp_path / "existing"
    path.write_text("old")
    with pytest.raises(OSError, match="existing"), replace_atomically(path) as temporary_path:
        temporary_path.write_text("ha")
        raise OSError(28, "No space left on device")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("existing", "old")]


def test_column_names_no_break_spaces_and_digit_grouping_are_normalised(tmp_path):
    (tmp_path / "t.csv").write_text("Family;Monthly Downloads\nOpen\xa0Sans;12\xa0500", "utf-8")
    (row,) = read_table(tmp_path / "t.csv", ["family"])
    assert row["family"] == "Open Sans"
    cells = row["monthly_downloads"], "12,500", "12.500", "12500.0"
    assert {parse_integer(cell, tmp_path) for cell in cells} == {12_500}
    with pytest.raises(FontidError, match="two numbers"):
        parse_integer("400.000", tmp_path)
