from datetime import time, timedelta

import pandas as pd
import pytest
import xlsxwriter

from boostbench.errors import InputError
from tests.datasets.tables import customers, feature, has_note, levels, load

FRAME = customers(60)


def write(hidden=(), **sheets):
    with pd.ExcelWriter("t.xlsx") as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
            if len(frame):
                book.sheets[name].write(0, 0, "A title")
            if name in hidden:
                book.sheets[name].hide()
    return "t.xlsx"


def test_the_sheet_is_the_visible_one_whose_header_has_the_target():
    about = pd.DataFrame({"column": [*FRAME.columns] * 50, "meaning": "text"})
    data = load(write(["old"], about=about, data=FRAME, old=FRAME[:9], empty=pd.DataFrame()))
    assert data.fingerprint == load(FRAME).fingerprint
    assert has_note(data, 'sheet "data"', 'not "about"')
    with pytest.raises(InputError, match='in the sheets "a", "b"'):
        load(write(a=FRAME, b=FRAME))


def test_an_empty_sheet_is_named():
    with pytest.raises(InputError, match=r't\.xlsx: the sheet "Sales" is empty'):
        load(write(Sales=pd.DataFrame()))


@pytest.mark.parametrize("decimal", [None, ","])
def test_cells_keep_their_values_whatever_the_decimal_mark_of_text(decimal):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [2024, "text", "doors", "at", "took", "y"])
        for row in range(1, 21):
            sheet.write_row(row, 0, [1.125, "2,5", [2, 3, "5more", "none"][row % 4]])
            sheet.write(row, 3, time(1, 30), book.add_format({"num_format": "hh:mm"}))
            sheet.write(row, 4, timedelta(hours=30), book.add_format({"num_format": "[h]:mm"}))
            sheet.write(row, 5, row % 2)
    data = load("t.xlsx", "y", decimal=decimal)
    values = [feature(data, name)[0] for name in ("2024", "text", "at", "took")]
    assert (values, levels(data)["doors"]) == ([1.125, 2.5, 5400, 108_000], 4)


def test_a_value_that_is_merged_down_a_column_belongs_to_each_row():
    frame = FRAME.sort_values("city", kind="stable")
    frame.set_index(["city", "balance"]).to_excel("t.xlsx")
    assert load("t.xlsx").fingerprint == load(frame).fingerprint
