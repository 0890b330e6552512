import datetime

import pytest

from quantour.files.number_formats import Formatted, shown

WHEN = datetime.datetime(2024, 3, 5, 14, 7, 9)


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (7, "000", "007"),
        (12345, "000", "12345"),
        (1234567, r"000\-00\-0000", "001-23-4567"),
        (7, '"A-"000;@', "A-007"),
        (0.125, "0%", "13%"),
        (-0.07, "0.00%", "-7.00%"),
        (12, '0"%"', "12"),
        (1234.5678, "#,##0.00", "1234.5678"),
        (True, "General", "True"),
        (WHEN, "mm-dd-yy", "2024-03-05"),
        (WHEN, "YYYY-MM-DD HH:MM:SS", "2024-03-05 14:07:09"),
        (WHEN, r"dd\.mm\.yyyy", "05.03.2024"),
        (WHEN, r"[$-409]dddd\,\ mmmm\ d\,\ yyyy;@", "Tuesday, March 5, 2024"),
        (WHEN.time(), "h:mm AM/PM", "2:07 PM"),
        (WHEN.time(), "mm:ss.0", "07:09.0"),
        (datetime.timedelta(hours=26, minutes=5), "[h]:mm:ss", "26:05:00"),
    ],
)
def test_a_cell_as_it_is_shown(value, code, text):
    assert shown(Formatted(value, code)) == text
