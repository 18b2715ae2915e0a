import random

import pytest

from mlf.features.identifiers import masked

NUMBERS = """\
4111111111111111
4111 1111 1111 1111
4111-1111-1111-1111
3782 822463 10005
12345678
20240315
555-1234
555.123.4567
1.800.555.1234
(555) 123-4567
+1 (555) 123-4567
+44 (0)20 7946 0958
+4915112345678
030/123456
0171 / 123456
01.02.03.04.05
06 12 34 56 78
612 345 678
555 - 123 - 4567
078-05-1120
123.456.789-09
12-34-56 12345678
DE89370400440532013000
DE89 3704 0044 0532 0130 00
GB29 NWBK 6016 1331 9268 19
nl91 abna 0417 1643 00
FR14 2004 1010 0505 0001 3M02 606
ACC12345678
１２３４５６７８
4111\xa01111\xa01111\xa01111""".splitlines()
KEPT = """\
on 2024-03-15 at 10:30:15.123
2024-03-15T10:30:00-05:00
15.03.2024 10:30
03/15/2024 and 15-03-2024
from 1999-2004, or 2001 2002 2003
1,234,567.89 and 1.234.567,89 and 12345.67 and 1 500 000
$1234567, 2500000 EUR and € 12 345 678
12.5 13.7 14.2 15.1 or 1,234 5,678 9,012
3.14159265
Windows 10.0.19041.1237, Chrome 120.0.6099.109
0x80070005, ORA-12154, E404, KB5034441, CVE-2021-44228, error -2147024891
in 2004. 125 people
123456
see example.com, https://example.com/ and/or node.js/react
meet @ 5 or @home""".splitlines()


@pytest.mark.parametrize("number", NUMBERS)
def test_a_long_number_becomes_one_word_however_it_is_typed(number):
    assert masked(f"it is {number} from now") == "it is longnumber from now"
    assert masked(f"{number}.") == "longnumber."


@pytest.mark.parametrize("text", KEPT)
def test_dates_amounts_versions_and_codes_stay(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("to <j.o'brien+x@mail.example.co.uk>.", "to <emailaddress>."),
        ("12345678@example.com", "emailaddress"),
        ("请联系li@example.cn谢谢13812345678元旦", "请联系emailaddress谢谢longnumber元旦"),
        ("(https://example.com/u/kim?id=12345678).", "(https://example.com/urlpath)."),
        ("www.example.shop/kim, example.org/kim", "www.example.shop/urlpath, example.org/urlpath"),
        ("http://intranet:8080?user=kim", "http://intranet:8080?urlpath"),
        ("2024-03-15 12345678 2024-03-16", "2024-03-15 longnumber 2024-03-16"),
        ("12345678 12.50, 87654321 $50", "longnumber 12.50, longnumber $50"),
        ("12345678,87654321", "longnumber,longnumber"),
    ],
)
def test_what_stands_around_an_identifier_stays(text, expected):
    assert masked(text) == expected
    assert masked(expected) == expected


@pytest.mark.parametrize(
    "form", ["########", "#### #### #### ####", "(###) ###-####", "###.###.####", "+## ### #######"]
)
def test_the_digits_of_a_number_make_no_difference(form):
    rng = random.Random(0)
    for _ in range(500):
        number = "".join(rng.choice("0123456789") if mark == "#" else mark for mark in form)
        assert masked(f"call {number} now") == "call longnumber now"
