"""Tables of totals as other programs export them: headings, numbers, total rows and dates."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from baselines.errors import InputError
from data_gen.io.tables import Table, read_table
from data_gen.io.tables.dates import read_dates, read_periods
from data_gen.io.tables.totals import ARM, OUTCOMES, PERIOD, TRIALS, arm_rows, read_totals

COUNTS = "arm,trials,successes\n"
TWO = "A,4100,105\nB,4050,116\n"
DAYS = "day,arm,trials,successes\nFri,A,90,4\nFri,B,10,3\nSat,A,20,8\nSat,B,70,6\n"
BOTH = "arm,count,successes,mean,sd\nA,100,12,1.5,9\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **columns):
        (tmp_path / "export.csv").write_text(text)
        wanted = TRIALS | OUTCOMES | PERIOD
        table = arm_rows(read_table(tmp_path / "export.csv", ARM, wanted, columns))
        return table, table.names("arm"), read_totals(table)

    return read


@pytest.mark.parametrize(
    "text",
    [
        COUNTS + "A,41.250,1.000\nB,40.500,950",
        COUNTS + 'A,"41,250","1,000"\nB,"40,500",950',
        COUNTS + "A,41250.000,1000.000\nB,40500.000,950.000",
        "Campaign;Views;Orders\nA;41.250;1.000\nB;40 500;950",
        "Campaign,Spring\n\nVariation,Visitors,Conversions,CTR\nA,41250,1000,2%\nB,40500,950,2%",
        "arm,campaign,trials,views,successes,clicks\nA,x,41250,1,1000,1\nB,x,40500,1,950,1",
        "variant,users,conversion rate\nA,41250,2.424%\nB,40500,2.346%",
        "variant,users,CTR (%)\nA,41250,2.4242\nB,40500,2.3457",
        'arm,note,trials,successes\nA,"Big,\nred, bold, new, loud",41250,1000\nB,,40500,950',
        'arm,"all\ntrials",trials,successes\nA,1,41250,1000\nB,1,40500,950',
    ],
)
def test_counts_are_read_however_they_are_written(text, read):
    _, names, rows = read(text)
    assert names == ["A", "B"]
    assert (rows.trials.tolist(), rows.sums.tolist()) == ([41250, 40500], [1000, 950])


@pytest.mark.parametrize(
    ("text", "columns", "total", "variance"),
    [
        (BOTH, {"mean": "mean"}, 150, 81),
        (BOTH, {"successes": "successes"}, 12, None),
        (BOTH.replace("1.5,9", "0.12,0.33"), {}, 12, None),
        ("arm,n,mean,sd,clicks,orders\nA,100,1.5,9,3,2", {"mean": "mean"}, 150, 81),
        ("arm,count,mean,variance\nA,100,1.5,81", {}, 150, 81),
        ('arm,count,mean,sd\nA,100,$1.20,"$1,250"', {}, 120, 1250**2),
        ("arm;count;mean;sd\nA;100;-1,20 €;9 €", {}, -120, 81),
        ("arm,count,mean,sd\nA,100,5.0%,20%", {}, 5, 0.04),
        ('arm,count,mean,sd\nA,"1,001","1,000",2', {}, 1_001_000, 4),
        (COUNTS + "A,1000,5.0%", {}, 50, None),
    ],
)
def test_the_outcome_is_the_one_meant(text, columns, total, variance, read):
    rows = read(text, **columns)[2]
    assert rows.sums == pytest.approx([total])
    assert rows.variances == (variance and pytest.approx([variance]))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (COUNTS + "Grand total,8100,220\n" + TWO, 2),
        (COUNTS + TWO + "All variations,8150,221", 2),
        (COUNTS + TWO + "Total: Account,--,", 2),
        (COUNTS + TWO + "Both pages,8150,221\nAverage,4075,110.5", 2),
        (COUNTS + TWO + ",8150,221", 2),
        (COUNTS + TWO + "(not set),30,2\nAll users,8180,223", 2),
        ("arm,count,mean,sd\nA,100,1.20,3\nB,300,1.61,3\nAll,400,1.51,3", 2),
        (DAYS + "Fri,All,100,7\nSat,All,90,14", 4),
        (DAYS + "Total,A,110,12\nTotal,B,80,9\nTotal,,190,21", 4),
        (DAYS + "Fri,NULL,100,7\nSat,NULL,90,14\nNULL,NULL,190,21", 4),
        (DAYS + "All,A,190,14\nAll,B,150,11", 4),
        (DAYS + ",A,110,12\n,B,80,9", 4),
        (DAYS + ",A Total,110,12\n,B Total,80,9\n,Grand Total,190,21", 4),
        (DAYS + "Fri Total,,100,7\nSat Total,,90,14", 4),
    ],
)
def test_totals_and_unassigned_traffic_are_left_out(text, rows, read):
    table, names, _ = read(text)
    assert names == ["A", "B"] * (rows // 2)
    assert table.left_out


@pytest.mark.parametrize(
    "rows",
    [
        "control,2000,100\nB,1000,45\nC,1000,55",
        "Blue,2000,103\nRed,1000,45\nGreen,1000,55",
        "Blue,200,10\nRed,100,4\nGreen,100,6",
        "mode,100,4\nmedian,100,6\nmean,100,5",
        "sum,100,4\nmax,100,6\nTotal Recall,100,5\nAll inclusive,100,7",
    ],
)
def test_real_arms_are_kept(rows, read):
    table, names, _ = read(COUNTS + rows)
    assert len(names) == len(rows.splitlines()) and not table.left_out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BOTH, "choose with --task.columns.successes=successes or --task.columns.mean=mean"),
        ("arm,visitors,sessions,orders\nA,3,4,1", "could each be the trials"),
        (COUNTS + "A,5.000,1.000\nB,4.000,2.000", "thousands or decimals"),
        (COUNTS + TWO + "Kaikki,8150,221", "row 4: .*exactly the total"),
        (COUNTS + TWO + "All users,8100,220", "row 4: .*not exactly the sum"),
        (COUNTS + TWO + "All,12000,320", "row 4: .*not exactly the sum"),
        (COUNTS + "A,900000,5%", "rounded too much"),
        (COUNTS + "A,100,$50", "not a count"),
        ("arm,count,mean,sd\nA,10,1e200,1", "row 2: mean '1e200' is too large"),
        (COUNTS + "A,1e200,1", "too large"),
        ("arm,count,mean,sd\nA,10,$1,1\nB,10,€1,1", "different units"),
        ("arm,count,mean,sd\nA,10,5%,1%\nB,10,5,1%", "different units"),
        ("arm,count,mean,sd\nA,10,5%,20", "no % sign"),
        ('arm,trials,successes,note\nA,9,1,"\nB,9,2,"\n', "row 2: a quote"),
    ],
)
def test_an_unclear_export_is_refused_with_its_cause(text, cause, read):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame])
def test_stored_values_keep_their_digits(make):
    source = make({"arm": [12345678901.0, 1e17], "trials": ["1.000", "950"]})
    table = read_table(source, ARM | TRIALS)
    assert table.names("arm") == ["12345678901", "100000000000000000"]
    assert table.numbers("trials", whole=True).tolist() == [1000, 950]


def test_a_stored_number_is_not_regrouped_by_text_beside_it():
    table = read_table(pd.DataFrame({"mean": [1.234, "0,5"]}), {"mean": ["mean"]})
    assert table.numbers("mean").tolist() == [1.234, 0.5]


def dates(cells):
    return Table(Path("dates"), {"date": list(cells)}, range(2, len(cells) + 2))


@pytest.mark.parametrize(
    "cells",
    [
        ["20240105", "2024-06-01", "20241101T0930Z"],
        ["2024-01-05T23:00:00+09:00", "2024-01-05T15:00:00Z", "2024-01-05 11:00 -0500"],
        ["5 Jan 2024 10:00 GMT+2", "Jan 5, 2024 9:00 AM UTC", "2024-01-05 05:00 EST"],
        ["2024-01-05 10:00:00", "2024-01-05 10:00:00.25", "2024-01-05 10:00:00.5"],
        ["45296.25", "45296.5", "2024-06-01", "45500"],
        ["1704412800", "1704499200000", "2024-02-01"],
        ["Nov-23", "Dec-23", "Jan-24"],
        ["Jan-23", "Nov-23", "Dec-23", "Jan-24"],
        ["01-Jan", "15-Jan", "01-Feb", "01-Mar"],
        ["28.12.2023", "2.01.2024", "1.02.2024"],
        ["12/28/23", "1/2/24 9:00", "1/2/24 1:00 PM", "2/1/24"],
        ["05/12/23", "28/12/23", "02/01/24"],
        ["2023/12/5", "2024/1/15", "2024/10/2"],
        ["November 2023", "Q1 2024", "2024-W20", "2024-11"],
        ["2014-9", "2014-46", "2015-01"],
        ["Week 2", "Week 10"],
        ["9", "10", "201446"],
    ],
    ids=str,
)
def test_dates_are_put_in_order(cells):
    assert read_dates(dates(cells[::-1]), "date").tolist() == list(range(len(cells)))[::-1]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024", "02/01/2024"], "day or the month first"),
        (["13/02/2024", "02/13/2024"], "not a date like the others"),
        (["2024-01-05", "2024-13-01"], "not a date"),
        (["2024-01-05", "202402"], "not a date"),
        (["Dec 28", "Jan 04"], "no year"),
        (["23-Jan", "24-Feb", "23-Mar"], "year of two digits"),
        (["2024-01-05 10:00", "2024-01-05 12:00+01:00"], "time zone"),
        (["2024-01-05", ""], "row 3: .*missing"),
    ],
)
def test_dates_in_no_clear_order_are_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        read_dates(dates(cells), "date")


def test_periods_are_days_or_labels():
    cells = ["2024-01-05T09:00Z", "5.01.2024 17:30", "20240105", "Fri", " fri", "Nov-23"]
    assert read_periods(dates(cells), "date") == ["2024-01-05"] * 3 + ["Fri", "Fri", "Nov-23"]


def test_dates_in_a_csv_file_need_no_pandas(tmp_path):
    (tmp_path / "days.csv").write_text("date\n1.03.2026\n5 March 2026\n2026-03-20\n")
    code = (
        "import sys; from data_gen.io.tables import dates, read_table;"
        "dates.read_dates(read_table(sys.argv[1], {'date': ['date']}), 'date');"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "days.csv"], check=True)
