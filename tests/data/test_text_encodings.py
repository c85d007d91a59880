"""Files in the code pages that spreadsheets save, detected or named."""

import pytest

from fairpick.errors import FairpickError
from fairpick.io.reading import read_table

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.errors.FairpickNotice")

CITIES = {
    "cp1250": ["Łódź", "Plzeň", "Gdańsk", "Białystok"],
    "cp1251": ["Москва", "Казань", "Самара", "Пермь"],
    "cp1252": ["Besançon", "Málaga", "Köln", "Orléans"],
    "shift_jis": ["東京", "大阪", "北海道", "さいたま"],
    "big5": ["台北", "高雄", "臺中", "新竹"],
    "gbk": ["北京", "上海", "广州", "深圳"],
    "utf-8": ["Łódź", "北京", "Köln", "Пермь"],
    "utf-8-sig": ["Łódź", "北京", "Köln", "Пермь"],
    "utf-16": ["Łódź", "北京", "Köln", "Пермь"],
    "utf-16-le": ["Łódź", "北京", "Köln", "Пермь"],
}


def saved(folder, encoding, repeats=1):
    rows = [f"{20 + row},{city},{1234.5 * row}\n" for row, city in enumerate(CITIES[encoding] * repeats)]
    (folder / "t.csv").write_bytes("".join(['"age",city,income\n', *rows]).encode(encoding))
    return folder / "t.csv"


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize("encoding", CITIES)
def test_detected_or_named(tmp_path, encoding, repeats):
    path = saved(tmp_path, encoding, repeats)
    for table in (read_table(path), read_table(path, encoding=encoding.removesuffix("-sig"))):
        assert table.columns == ["age", "city", "income"]
        assert table["city"].to_list() == CITIES[encoding] * repeats


def test_a_named_encoding_outweighs_the_detector(tmp_path):
    (tmp_path / "t.csv").write_bytes("a,b\n1,Köln\n".encode("cp850"))
    assert read_table(tmp_path / "t.csv", encoding="cp850")["b"].item() == "Köln"


@pytest.mark.parametrize(
    ("real", "named", "message"),
    [
        ("cp1252", "western", "'western' is not a text encoding"),
        ("cp1252", "hex", "'hex' is not a text encoding"),
        ("cp1252", "utf-8", "--encoding"),
        ("cp1251", "utf-16", "--encoding"),
        ("utf-8", "cp1252", "is UTF-8 text, not cp1252"),
        ("utf-16", "utf-8", "is UTF-16 text, not utf-8"),
    ],
)
def test_an_unknown_or_wrong_encoding_is_refused(tmp_path, real, named, message):
    with pytest.raises(FairpickError, match=message):
        read_table(saved(tmp_path, real), encoding=named)
