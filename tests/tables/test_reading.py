import json
import re
from zipfile import ZipFile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agebias import InputError
from agebias._tables import canonical, read_table, write_csv

COLUMNS = ["age_group", "label"]
RECORDS = [{"age_group": "old", "label": 2}, {"age_group": "né", "label": None}]
CLEAN = {"age_group": ["old", "né"], "label": ["2", ""]}


def frame(path, columns):
    return pd.DataFrame.from_dict(read_table(path, columns), orient="index")


@pytest.mark.parametrize(
    ("text", "encoding", "rows"),
    [
        ("age_group,label\nold,2\nné,\n", "utf-8", [2, 3]),
        ("Age Group;LABEL\r\nold;2\r\nné;\r\n", "utf-8-sig", [2, 3]),
        ("AgeGroup\tlabel\nold\t2\nné\t\n", "utf-16", [2, 3]),
        ("\ufeffage_group,label\rold,2\rné", "utf-16-be", [2, 3]),
        ("sep=;\nage_group;label;\nold;2;\nné;;\n", "cp1252", [3, 4]),
        ('A, long, title, here\n\n age_group , label\n old , "2"\n,\n\nné\xa0,\n', "utf-8", [4, 7]),
        (",age_group,label\n0,old,2\n,age_group,label\n1,né,\n", "utf-8", [2, 4]),
        (json.dumps(RECORDS, indent=1), "utf-8", [1, 2]),
        (json.dumps({"model": "m", "data": RECORDS}), "utf-8", [1, 2]),
        (json.dumps(CLEAN), "utf-8", [1, 2]),
        (pd.DataFrame(RECORDS).to_json(), "utf-8", [1, 2]),
        ('{"age_group": "old", "label": 2.0}\r\n\r\n{"Age Group": " né"}', "utf-16", [1, 3]),
        (pd.DataFrame(RECORDS).to_json(orient="split"), "utf-8", [1, 2]),
        (pd.DataFrame(RECORDS).to_json(orient="table", index=False), "utf-8", [1, 2]),
        (pd.DataFrame(RECORDS, index=["a", "b"]).to_json(), "utf-8", [1, 2]),
        (pd.DataFrame(RECORDS, index=["a", "b"]).to_json(orient="index"), "utf-8", [1, 2]),
        ("```csv\nage_group,label\nold,2\nné,\n```\n", "utf-8", [3, 4]),
        ("# age_group label\nold 2\nné \n", "utf-8", [2, 3]),
    ],
)
def test_saved_text_reads_like_a_clean_file(tmp_path, text, encoding, rows):
    path = tmp_path / "table.txt"
    path.write_bytes(text.encode(encoding))
    table = frame(path, COLUMNS)
    assert table.to_dict("list") == CLEAN
    assert table.index.tolist() == rows


def save(table, path):
    """As pandas saves a file of this name."""
    if ".jsonl" in path.suffixes:
        table.to_json(path, orient="records", lines=True)
    elif ".json" in path.suffixes:
        table.to_json(path, orient="records")
    else:
        kind = path.suffixes[0][1:].replace("xlsx", "excel")
        getattr(table.set_index(table.columns[0]), f"to_{kind}")(path)
    return path


@pytest.mark.parametrize("kind", ["parquet", "feather", "jsonl.gz", "jsonl.xz", "jsonl.zip"])
def test_a_packed_file_reads_like_a_clean_one(tmp_path, kind):
    path = save(pd.DataFrame(RECORDS), tmp_path / f"t.{kind}")
    assert frame(path, COLUMNS).to_dict("list") == CLEAN


def test_a_plural_header_is_read_and_another_near_miss_is_named(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("id,ids,Traits,valance,question\n1,2,speed,good,why\n")
    (cells,) = read_table(tmp_path / "t.csv", ["id"], ["trait", "valence", "question_id"]).values()
    assert (cells["id"], cells["trait"], "valence" in cells) == ("1", "speed", False)
    assert re.findall(r"column (\w+) is not read as (\w+)", capsys.readouterr().err) == [
        ("valance", "valence")
    ]


def test_row_names_from_r_shift_no_column(tmp_path):
    (tmp_path / "t.txt").write_text('"reply" "label"\n"1" "It is \\"B\\" here" 2\n"7" "No" 0\n')
    table = frame(tmp_path / "t.txt", ["reply", "label"])
    assert table.to_dict("list") == {"reply": ['It is "B" here', "No"], "label": ["2", "0"]}


def test_numbered_rows_that_end_in_a_delimiter_are_not_taken_for_row_names(tmp_path):
    (tmp_path / "t.csv").write_text("id,label\n1,2,\n2,0,\n")
    assert frame(tmp_path / "t.csv", ["label"]).label.tolist() == ["2", "0"]


@pytest.mark.parametrize("kind", ["csv.bz2", "json", "jsonl.gz", "parquet", "feather", "xlsx"])
def test_each_limit_is_stated_when_a_file_is_past_it(tmp_path, monkeypatch, kind):
    cells = {"age_group": [f"group {n}" for n in range(6)], "label": "x" * 50, "note": "y" * 99}
    path = save(pd.DataFrame(cells), tmp_path / f"t.{kind}")
    for name, fits, past, message in [
        ("limits.MOST_ROWS", 6, 5, "limit of 5 rows"),
        ("limits.MOST_CELLS", 18, 17, "or 17 cells"),
        ("limits.MOST_COLUMNS", 3, 2, "3 columns wide, and the limit is 2"),
        ("limits.MOST_BYTES", 10**6, 700, "unpacked, which is the limit"),
        ("reading.LONGEST_CELL", 50, 49, r"row \d: label is longer than 49 characters"),
    ]:
        monkeypatch.setattr(f"agebias._tables.{name}", past)
        with pytest.raises(InputError, match=message):
            frame(path, COLUMNS)
        monkeypatch.setattr(f"agebias._tables.{name}", fits)
    assert len(frame(path, COLUMNS)) == 6


def test_rows_of_unequal_width_are_refused_past_the_limit_and_not_cut(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("Our title\nage_group,label\n" + "old,2\n" * 9)
    monkeypatch.setattr("agebias._tables.limits.MOST_ROWS", 5)
    with pytest.raises(InputError, match="limit of 5 rows"):
        frame(tmp_path / "t.csv", COLUMNS)


@pytest.mark.parametrize(
    ("column", "cell", "recalculates", "label"),
    [
        ("label", "><f>1+1</f><v>2</v>", True, "2"),
        ("label", "><f>1-1</f><v>0</v>", False, "0"),
        ("label", ' t="str"><f>""</f><v></v>', False, ""),
        ("label", "><f>1+1</f><v>0</v>", True, None),
        ("label", "><f>1+1</f>", False, None),
        ("note", "><f>1+1</f>", True, "1"),
    ],
)
def test_a_formula_is_read_only_by_its_saved_value(tmp_path, column, cell, recalculates, label):
    cells = {"age_group": ["old"], "label": 1, "note": 1} | {column: "=X"}
    written = ZipFile(save(pd.DataFrame(cells), tmp_path / "written.xlsx"))
    with written, ZipFile(tmp_path / "t.xlsx", "w") as book:
        for name in written.namelist():
            part = re.sub(r"><f>X</f><v ?(/>|></v>)", cell, written.read(name).decode())
            book.writestr(name, part if recalculates else part.replace('fullCalcOnLoad="1"', ""))
    if label is None:
        with pytest.raises(InputError, match="no saved values, starting at cell B2"):
            frame(tmp_path / "t.xlsx", COLUMNS)
    else:
        assert frame(tmp_path / "t.xlsx", COLUMNS).label.tolist() == [label]


def test_the_table_is_found_on_a_later_sheet_and_below_empty_rows(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"about": ["a study"]}).to_excel(book, sheet_name="Notes")
        pd.DataFrame(RECORDS).to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    table = frame(tmp_path / "t.xlsx", COLUMNS)
    assert table.to_dict("list") == CLEAN
    assert table.index.tolist() == [4, 5]


def test_a_second_sheet_of_rows_is_not_dropped_in_silence(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name in ("synthetic", "real"):
            pd.DataFrame(RECORDS).to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match="'synthetic' and 'real'"):
        frame(tmp_path / "t.xlsx", COLUMNS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"age_group,label\n", "empty"),
        (b"age_group,other\nold,1\n", "missing column label. The header has: age_group, other"),
        (b"age_group,label,Label\nold,1,2\n", "two different columns are named label"),
        (b"age_group,label\nold,1\nold,0,5\n", "row 3 has more cells"),
        (b"age_group,label\n" + b"old,1\n" * 70 + b"old,0,5,6\n", "row 72 has more cells"),
        (b'age_group,label\nold,1\n"old,1\n', "row 3 opens a quotation mark"),
        (b'{"label": 1}\n{"label": \n', "line 2 is not valid JSON"),
        (b'[{"label": 1}, 3]', "row 2 is not an object"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not a kind of table"),
        (b"PAR1 cut short", "Can't read"),
        (b"PK\x03\x04 cut short", "Can't read"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(InputError, match=message) as raised:
        frame(tmp_path / "bad.csv", COLUMNS)
    assert "bad.csv" in str(raised.value)


@pytest.mark.parametrize(
    ("column", "value", "word"),
    [
        ("age_group", " Non Old", "non_old"),
        ("stereotype", "young", "non_old"),
        ("condition", "NonNeg", "non_neg"),
        ("gender", "F", "female"),
        ("domain", "Real", "real"),
        ("condition", "disambig", None),
        ("age_group", "", None),
    ],
)
def test_spellings_map_to_the_words_of_the_study(column, value, word):
    assert canonical(column, value) == word


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    table = pd.DataFrame({"reply": ["=1+1", "\t@x", "fine"], "label": [-1, 0, 2]})
    assert write_csv(table) == '"reply","label"\n"\'=1+1",-1\n"\'\t@x",0\n"fine",2\n'


@pytest.mark.slow
@settings(max_examples=20)
@given(st.lists(st.text("'=+-@\t\r\n\",; aé", max_size=6), min_size=1, max_size=8))
def test_written_text_reads_back(tmp_path_factory, replies):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(write_csv(pd.DataFrame({"reply": replies, "label": -1})).encode())
    table = frame(path, ["reply", "label"])
    assert table.to_dict("list") == {
        "reply": [reply.strip() for reply in replies],
        "label": ["-1"] * len(replies),
    }


def test_no_terminal_escape_is_written():
    table = pd.DataFrame({"\x1b[1mtrait": ["\x1b[31m=red\x1b[0m", "a\x1b]0;title\x07.png"]})
    assert write_csv(table) == '"trait"\n"\'=red"\n"a.png"\n'


def test_an_old_excel_file_is_sent_back_for_xlsx(tmp_path):
    (tmp_path / "t.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1").ljust(512, b"\0"))
    with pytest.raises(InputError, match=r"Save it as .*\.xlsx"):
        read_table(tmp_path / "t.xls", COLUMNS)
