import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from baselines.errors import InputError
from data_gen.tables import read_table

WANTED = {"action": ["action", "arm"], "reward": ["reward"]}
CLEAN = "action,reward\ncafé,0.5\nb,-1.25\n"


def read(content, tmp_path, whole=False):
    path = tmp_path / "log"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = read_table(path, WANTED)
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
    ],
)
def test_files_as_people_save_them(content, tmp_path):
    assert read(content, tmp_path) == (["café", "b"], [0.5, -1.25])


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
        (CLEAN + "Total,-0.75", "row 4: .*row of totals"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        ("", "no column named action or arm"),
        (b"PAR1 cut short", "cannot be read as Parquet"),
    ],
)
def test_unclear_files_are_refused(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(content, tmp_path)
