import datetime
import gzip
import io

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from baselines.errors import InputError
from data_gen.io.tables import read_table
from data_gen.io.tables.numerals import parse_count

WANTED = {"action": ["action", "arm"], "reward": ["reward"]}
CLEAN = "action,reward\ncafé,0.5\nb,-1.25\n"
COLUMNS = {"Arm": ["café", "b"], "reward": [0.5, -1.25]}
LINES = '{"arm": "caf\\u00e9", "reward": 0.5, "x": [1]}\r\n\n{"reward": "-1.25", "arm": "b"}\n'


def workbook(*sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def short(value):
    """A workbook's bytes hold the time, which must stay out of a test's name."""
    return "bytes" if isinstance(value, bytes) else None


def read(content, tmp_path, whole=False):
    if isinstance(content, str | bytes):
        (tmp_path / "log").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        content = tmp_path / "log"
    table = read_table(content, WANTED)
    return table.names("action"), table.numbers("reward", whole).tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("\n", "\r"),
        "sep=;\r\nArm;Reward\r\ncafé;0,5\r\nb;−1,25\r\n",
        'action,reward\ncafé,"0,5"\nb,"-1,25"',
        "My reward log, May\n,,\n Note , REWARD ,Action,\n\nx, .5, café,\n,,\n,-125e-2,b",
        'note\tarm\treward\n"two\nlines"\tcafé\t0.5\n\tb\t-1.25',
        "arm,reward\ncafé\xa0,０.５\n\ufeffb\u200b,\u200e–1.25",
        gzip.compress(CLEAN.encode("utf-16")),
        LINES,
        f"```csv\n{CLEAN}```\n",
        gzip.compress(LINES.encode()),
        '[\n {"arm": "café", "reward": 0.5},\n {"arm": "b", "reward": -1.25}\n]',
        workbook(
            [["Notes"]],
            [["May"], [], [None, "Arm", "reward"], [1, "café", 0.5], [], [2, "b", "-1,25"]],
        ),
        pa.table(COLUMNS),
        pa.table(
            COLUMNS
            | {
                "Arm": pa.DictionaryArray.from_arrays(
                    [1, 0], pa.array(["b", "café"], pa.string_view())
                )
            }
        ),
        pa.table(COLUMNS).to_batches()[0],
        pd.DataFrame(COLUMNS | {7: [1, "mixed"]}).astype({"Arm": "category"}),
        pd.DataFrame(COLUMNS).set_index("Arm"),
        pd.DataFrame(COLUMNS).reindex([0, 5, 1]),
    ],
    ids=short,
)
def test_files_as_people_save_them(content, tmp_path):
    assert read(content, tmp_path) == (["café", "b"], [0.5, -1.25])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_files_keep_their_accents(encoding, tmp_path):
    for name in ("é", "Ü", "€5", "Größe", "l’été", "ação", "µg", "±½°", "œ – ñ"):
        assert read(f"arm,reward\r\n{name},1".encode(encoding), tmp_path) == ([name], [1])


def test_a_merged_cell_is_in_each_of_its_rows(tmp_path):
    frame = pd.DataFrame({"arm": ["a", "a", "b"], "day": [1, 2, 1], "reward": [1, 2, 3]})
    frame.set_index(["arm", "day"]).to_excel(tmp_path / "log.xlsx", merge_cells=True)
    assert read(tmp_path / "log.xlsx", tmp_path) == (["a", "a", "b"], [1, 2, 3])


def test_a_dataset_gives_its_selected_rows(tmp_path):
    from datasets import Dataset

    assert read(Dataset(pa.table(COLUMNS)).select([1, 0]), tmp_path) == (
        ["b", "café"],
        [-1.25, 0.5],
    )


@pytest.mark.parametrize(
    "content",
    [
        "arm,reward\n1,TRUE\n2,false",
        "arm,reward\n1,Yes\n2,no",
        '{"arm": 1, "reward": true}\n{"arm": 2.0, "reward": 0}',
        workbook([["arm", "reward"], [1, True], [2, False]]),
        pa.table({"arm": [1, 2], "reward": [True, False]}),
        pd.DataFrame({"arm": [1.0, 2.0], "reward": [True, False]}),
    ],
    ids=short,
)
def test_truth_values_are_rewards_of_one_and_zero(content, tmp_path):
    assert read(content, tmp_path) == (["1", "2"], [1, 0])


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame])
def test_stored_numbers_and_days_keep_their_meaning(make, tmp_path):
    table = make({"arm": [datetime.datetime(2024, 1, 31)], "reward": [1.234]})
    assert read(table, tmp_path) == (["2024-01-31"], [1.234])
    with pytest.raises(InputError, match=r"<\w+>, row 1: reward '1.234' is not a whole"):
        read(table, tmp_path, whole=True)


@pytest.mark.parametrize(
    ("name", "others"),
    [
        (
            "Red button",
            ["Red\xa0button", "Red  button", "Red\u202f\tbut\xadton\u200d", "Ｒed button"],
        ),
        ("it's A-1", ["it’s A–1"]),
        ("5 µg", ["5 μg"]),
    ],
)
def test_names_that_look_alike_are_one_in_any_order(name, others, tmp_path):
    for names in ([name, *others], [*others, name]):
        table = pa.table({"arm": names, "reward": [0] * len(names)})
        assert read(table, tmp_path)[0] == [name] * len(names)


def test_clean_names_stay_as_they_are(tmp_path):
    names = ["x²", "x2", "None", "Na", "1.1", "1.10", "👩\u200d💻", "می\u200cرود", "Ａ", "№ 1"]
    assert read(pa.table({"arm": names, "reward": [0] * len(names)}), tmp_path)[0] == names


@pytest.mark.parametrize(
    "marker", ["NA", "N/A", "NaN", "null", "#N/A", "#DIV/0!", "\\N", "\u200b"]
)
def test_a_missing_name_is_no_arm(marker, tmp_path):
    with pytest.raises(InputError, match="row 4: action is missing"):
        read(f"{CLEAN}{marker},1", tmp_path)


def test_parquet_gives_the_same(tmp_path):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"Arm": [2.0, 0.0], "reward": [1.234, 1e-7]}), sink)
    assert read(sink.getvalue().to_pybytes(), tmp_path) == (["2", "0"], [1.234, 1e-7])


@pytest.mark.parametrize(
    ("cells", "whole", "expected"),
    [
        (["1,234", "2"], False, [1.234, 2]),
        (["1.234", "0.5"], False, [1.234, 0.5]),
        (["1.234", "1.234,5"], False, [1234, 1234.5]),
        (["1.200", "3.000", "1 500"], True, [1200, 3000, 1500]),
    ],
)
def test_a_column_settles_what_its_marks_mean(cells, whole, expected, tmp_path):
    content = "arm;reward\n" + "".join(f"a;{cell}\n" for cell in cells)
    assert read(content, tmp_path, whole)[1] == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Title\n" + CLEAN + "\nb,\n", "row 6: reward is missing"),
        (CLEAN + "b\n", "row 4: reward is missing"),
        (CLEAN + ",1\n", "row 4: action is missing"),
        (CLEAN + "b,n/a\n", "row 4: reward 'n/a' is not a number"),
        (CLEAN + "b,nan\n", "row 4: reward 'nan' is not"),
        (CLEAN + "b,1e999\n", "row 4: reward '1e999' is not"),
        (CLEAN + "b,0,5\n", "row 4: there are more cells"),
        (CLEAN + "B,1\n", "row 4: .*only in letter case"),
        ('arm,reward,note\na,1,"oops\nb,0,\n', "row 2: a quote"),
        ('arm,reward\na,"1,234"\n', "row 2: .*thousands or decimals"),
        ("arm;reward\na;1.234\n", "row 2: .*thousands or decimals"),
        ("arm,action,reward\n", "could each be the action"),
        ("arm,payout\n", "no column named reward; its header has arm, payout"),
        (CLEAN.encode("utf-16-le"), "without a byte-order mark"),
        (CLEAN + "b,\x1b[2J", r"reward '\\x1b\[2J' is not"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be read as gzip"),
        (LINES + '{"arm": "b"}', "row 4: reward is missing"),
        (LINES + '{"arm": "b", "rew', "row 4 is not valid JSON"),
        (LINES + "3", "row 4: this is not a JSON object"),
        ('{"arm": ["a", "b"], "reward": [1, 0]}', "arm holds several values"),
        (workbook([[], ["arm", "reward"], ["a", "#N/A"]]), "row 3: reward is missing"),
        (workbook(*[[["arm", "reward"]]] * 2), "sheets .* could each be the table"),
        (workbook([["arm", "reward"]])[:-99], "cannot be read as a workbook"),
        (workbook(), "no column named action or arm"),
        (pd.DataFrame({"arm": ["a", None], "reward": [1, 0]}), "row 2: action is missing"),
        (pd.Series([1]), "<Series> cannot be read as a table"),
        (COLUMNS, "pandas or Arrow table, not a dict"),
        (short, "not a function"),
        (None, "not None"),
        ("", "is empty"),
        ("# May\n" + LINES, "row 1 is not valid JSON"),
        (b"PAR1 cut short", "cannot be read as Parquet"),
    ],
    ids=short,
)
def test_unclear_files_are_refused(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(content, tmp_path)


@pytest.mark.parametrize("text", ["50000", "50,000", "50 000", "50_000", "5e4", "0.5E+5"])
def test_a_count_may_be_grouped_or_have_an_exponent(text):
    assert parse_count(text) == 50_000


@pytest.mark.parametrize(
    "text", ["", "1.000", "1.500", "2.5", "0,5", "-3", "$5", "500%", "inf"]
)
def test_what_may_be_no_count_is_not_read_as_one(text):
    assert parse_count(text) is None
