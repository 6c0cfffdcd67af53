import bz2
import csv
import gzip
import lzma
import zipfile

import pandas as pd
import pytest

from boostbench.errors import InputError
from tests.datasets.tables import customers, every_row, feature, has_note, levels, load, load_text

FRAME = customers()
CLEAN = FRAME.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines()


def lines(*parts):
    return "\n".join(parts) + "\n"


def saved(sep=",", **columns):
    changed = {name: FRAME[name].map(change) for name, change in columns.items()}
    return FRAME.assign(**changed).to_csv(index=False, sep=sep)


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "tabs": saved("\t"),
    "pipes": saved("|"),
    "spaces": saved(" "),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaces before quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "thousands points": saved(";", balance=german),
    "thousands commas": saved(balance="{:,}".format),
    "thousands spaces": saved(";", balance=lambda n: german(n).replace(".", "\u202f")),
    "brackets": saved(balance=lambda n: f"({-n})" if n < 0 else n),
    "currency": saved(balance=lambda n: f"-${-n:,}" if n < 0 else f"${n:,}"),
    "units": saved(calls="{} calls".format),
    "exponents": saved(balance="{:.10E}".format),
    "padded": saved(city=" {} ".format, balance=" {} ".format, churned="{}  ".format),
    "no-break spaces": saved(city=lambda city: city.replace(" ", "\xa0")),
    "separate accents": CLEAN.replace("ö", "o\u0308", 5),
    "day first": saved(signup="{:%d/%m/%Y}".format),
    "month first": saved(signup="{:%m/%d/%Y}".format),
    "month names": saved(signup="{:%d %b %Y}".format),
    "time zones": saved(signup="{:%Y-%m-%d}T02:00:00+02:00".format),
    "upper case": lines(HEADER.upper(), *ROWS).replace("True", "TRUE").replace("yes", "YES", 9),
    "title": lines("Customers, by churned", "", HEADER, *ROWS),
    "padded title": lines("Export,churned,,,,", ",,,,,", HEADER, *ROWS),
    "separator line": "sep=;\n" + saved(";"),
    "two headers": lines("who,money,when,how,how,what", HEADER, *ROWS),
    "empty rows": lines(HEADER, *ROWS[:5], "", "  ", ",,,,,", *ROWS[5:], ",,,,,", ""),
    "joined files": lines(HEADER, *ROWS[:50], HEADER, *ROWS[50:]),
    "total": lines(HEADER, *ROWS, "Total,1234.5,,,800,"),
    "separator ends all": CLEAN.replace("\n", ",\n"),
    "separator ends rows": lines(HEADER, *(row + "," for row in ROWS)),
    "separator ends header": lines(HEADER + ",", *ROWS),
    "row index": FRAME.to_csv(),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_rows_of_the_typed_table(name):
    pd.testing.assert_frame_equal(every_row(load_text(SAME[name])), every_row(load(FRAME)))


@pytest.mark.parametrize(
    ("name", "word"),
    [("title", "above the header"), ("total", "Total"), ("joined files", "repeat its header")],
)
def test_a_skipped_line_is_noted(name, word):
    assert has_note(load_text(SAME[name]), word)


@pytest.mark.parametrize(
    ("name", "pack"),
    [("a.CSV.GZ", gzip.compress), ("a.bz2", bz2.compress), ("a.xz", lzma.compress)],
)
def test_compressed_files_are_read_and_truncated_ones_refused(name, pack):
    packed = pack(CLEAN.encode())
    assert load_text(packed, name=name).fingerprint == load(FRAME).fingerprint
    with pytest.raises(InputError, match=f"cannot read {name}"):
        load_text(packed[:-20], name=name)


def test_a_zip_of_one_file_is_read():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.writestr("__MACOSX/._a.csv", "junk")
    assert load("a.zip").fingerprint == load(FRAME).fingerprint


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_a_byte_order_mark_is_read(encoding):
    assert load_text(f"\ufeff{CLEAN}".encode(encoding)).fingerprint == load(FRAME).fingerprint


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_is_refused_until_it_is_named(encoding):
    with pytest.raises(InputError, match="not UTF-8"):
        load_text(CLEAN.encode(encoding))
    assert (
        load_text(CLEAN.encode(encoding), encoding=encoding).fingerprint == load(FRAME).fingerprint
    )


def test_a_file_without_a_header_takes_its_names_from_the_suite():
    assert load_text(lines(*ROWS), header=list(FRAME)).fingerprint == load(FRAME).fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "has no rows"),
        (lines(HEADER, *ROWS[:7], "Rome,1.5", *ROWS), "row 8 has 2 fields, but there are 6"),
        (lines(HEADER, *ROWS, ROWS[0] + ",7"), "row 201 has 7 fields"),
        (SAME["spaces before quotes"] + "1, 2\n", "row 201 has 2 fields"),
        (
            lines(HEADER, *ROWS, 'Rome,1,2023-01-01,True,1,"no', "Rome,1,2023-01-01,True,1,no"),
            "quote",
        ),
        (lines(HEADER, *ROWS[:3], "Rome,12x,2023-01-01,True,1,no", *ROWS), 'row 4.*balance.*"12x"'),
        (CLEAN.replace("calls", "city"), 'two columns called "city"'),
        (CLEAN.replace("churned", "chruned"), 'Did you mean "chruned"'),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_file_is_refused_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        load_text(text)


def test_a_label_spelled_like_a_mistyped_target_is_not_taken_for_the_header():
    with pytest.raises(InputError, match='Did you mean "is_fraud"'):
        load_text("x,is_fraud\na,ok\nb,fraud\nc,ok\nd,fraud\n", "fraud")


def test_text_of_several_lines_is_one_field():
    frame = FRAME.assign(city=FRAME.city + ",\n1, Main Street, Flat 2\nEarth")
    assert load_text(frame.to_csv(index=False)).fingerprint == load(FRAME).fingerprint


def test_dates_that_can_be_read_two_ways_need_a_format():
    text = "day,y\n" + "".join(f"0{n}/02/2024,{n}.5\n" for n in range(1, 8))
    with pytest.raises(InputError, match="date_format"):
        load_text(text, "y")
    days = feature(load_text(text, "y", date_format="%d/%m/%Y"), "day")
    assert list(days - days[0]) == list(range(7))


def test_a_separator_that_can_be_read_two_ways_needs_the_key_or_another_column():
    text = "x;y\n1,250;1\n2,500;0\n3,750;1\n4,000;0\n"
    with pytest.raises(InputError, match="decimal or a thousands"):
        load_text(text, "y")
    assert list(feature(load_text(text, "y", decimal=","), "x")) == [1.25, 2.5, 3.75, 4]
    text = "x;z;y\n1.250;0,5;1\n2.500;1,5;0\n750;2;1\n4.000;3;0\n"
    assert list(feature(load_text(text, "y"), "x")) == [1250, 2500, 750, 4000]


def test_a_decimal_comma_that_shows_only_late_is_understood(small_blocks):
    data = load_text(lines("x;y", *(f"{n};{n % 2}" for n in range(200)), "0,5;1"), "y")
    assert levels(data) == {"x": None}
    assert feature(data, "x")[-1] == 0.5


@pytest.mark.parametrize(
    "form", ["{} {} {}", "  {}   {}  {}", "{} {} {} ", "{},{},{},", "{}\t{}\t{}"]
)
def test_header_names_the_columns_whatever_the_separator(form):
    rows = [(n / 4, n % 7, n % 2) for n in range(40)]
    text = "".join(form.format(*row) + "\n" for row in rows)
    clean = load_text("a,b,y\n" + "".join(f"{a},{b},{y}\n" for a, b, y in rows), "y")
    assert load_text(text, "y", header=["a", "b", "y"]).fingerprint == clean.fingerprint
    with pytest.raises(InputError, match="header has 5 names"):
        load_text(text, "y", header=["a", "b", "c", "d", "y"])


@pytest.mark.parametrize(
    ("row", "target"),
    [("0.000 0.000 {}", "y"), ("1.5e-3,7,{}", "y"), ("red,round,{}", "y"), ("0.25,{},yes", "yes")],
)
def test_a_file_without_a_header_gets_an_error_that_names_the_key(row, target):
    with pytest.raises(InputError, match=r"seems to have no header.*header = \["):
        load_text("".join(row.format(n % 2) + "\n" for n in range(20)), target)


@pytest.mark.parametrize(("names", "target"), [("0,1,2", "2"), ("2022,2023,2024", "2024")])
def test_numbers_can_be_the_names_of_columns(names, target):
    text = f"{names}\n" + "".join(f"{n},{n % 5},{n % 3}\n" for n in range(30))
    assert len(load_text(text, target).features) == 2


@pytest.mark.parametrize(
    ("separator", "decimal"), [(",", "."), (";", ","), ("\t", ","), ("|", "."), (" ", ".")]
)
def test_the_header_none_names_columns_by_position(separator, decimal):
    rows = FRAME.to_csv(index=False, header=False, sep=separator, decimal=decimal)
    for header in ("none", ["None"]):
        data = load_text(rows, "column6", header=header)
        assert data.fingerprint == load(FRAME).fingerprint
        assert data.features[0].name == "column1"
