from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import quantour as qt

pytestmark = pytest.mark.filterwarnings("ignore::quantour.ExtrapolationWarning")
COLUMNS = "--y am,pm --predictions f1,f2 --x day"


@pytest.fixture
def days(penguins):
    """Forecasts whose errors grow eightfold, with one outcome missing and the last to come."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(50, 5, (451, 2)).round(2), columns=["f1", "f2"])
    table[["am", "pm"]] = (
        table + rng.normal(size=(451, 2)) * np.geomspace(1, 8, 451)[:, None]
    ).round(2)
    table.insert(0, "day", pd.date_range("2024-01-01", periods=451))
    table.loc[200, "pm"] = table.loc[450, ["am", "pm"]] = np.nan
    table.to_csv("days.csv", index=False)
    table[:440].to_csv("past.csv", index=False)
    return table[["day", "f1", "f2"]], table[["am", "pm"]]


def test_the_backtest_is_the_librarys(days, run):
    X, Y = days
    out = run(f"backtest days.csv {COLUMNS} --band --delay 2 -o b.csv").out
    model = qt.Online(qt.Band(qt.Around(["f1", "f2"])), delay=2).fit(X[:150], Y[:150])
    found, (lower, upper) = pd.read_csv("b.csv"), model.backtest(X[150:450], Y[150:450]).bounds()
    np.testing.assert_allclose(
        found[["am_lower", "pm_upper"]], np.c_[lower[:, 0], upper[:, 1]], 1e-5
    )
    assert found.day[0] == "2024-05-30"
    assert f"coverage was {found.inside.mean():.3f}" in out
    assert found.inside.mean() == pytest.approx(0.9, abs=0.03)


def test_an_update_takes_each_row_once(days, run, refusal):
    X, Y = days
    run(f"fit past.csv {COLUMNS} --online -o m.qtr")
    expected, before = qt.load("m.qtr").update(X[440:450], Y[440:450]), Path("m.qtr").read_bytes()
    pd.read_csv("days.csv").iloc[[445, 442]].to_csv("shuffled.csv", index=False)
    assert "Row 3 is out of order" in refusal("update m.qtr shuffled.csv")
    assert Path("m.qtr").read_bytes() == before
    assert "Took in 10 of 451 rows" in run("update m.qtr days.csv").err
    after = Path("m.qtr").read_bytes()
    assert "Took in 0 of 451 rows" in run("update m.qtr days.csv").err
    assert Path("m.qtr").read_bytes() == after
    np.testing.assert_allclose(
        *(m.predict_region(X[450:]).bounds() for m in (qt.load("m.qtr"), expected))
    )
    run("plot m.qtr days.csv --row 452 --fan -o tomorrow.png")


def test_a_model_without_dates_cannot_be_updated(days, run, refusal):
    run("fit past.csv --y am,pm --predictions f1,f2 --online -o m.qtr")
    assert "column of dates" in refusal("update m.qtr days.csv")
    assert "--online" in refusal(f"fit past.csv {COLUMNS} --delay 2")


def test_a_study_runs_online_methods_going_forward(days, run):
    run(f"compare days.csv {COLUMNS} --drop-missing --methods online,box --splits 2 -o s.csv")
    coverage = pd.read_csv("s.csv").groupby("method").coverage.mean()
    assert coverage["box"] < 0.85 < coverage["online"] < 0.94
    with pytest.raises(ValueError, match="needs split='forward'"):
        qt.compare({"online": qt.Online()}, {"days": days}, split="random")


def test_an_update_can_pass_over_a_row_without_a_forecast(days, run, refusal):
    run(f"fit past.csv {COLUMNS} --online -o m.qtr")
    table = pd.read_csv("days.csv")
    table.loc[[5, 444], "f2"] = np.nan
    table.to_csv("gap.csv", index=False)
    assert "in row 446 (f2). Fill them, or give --drop-missing" in refusal("update m.qtr gap.csv")
    assert "Took in 9 of 451 rows" in run("update m.qtr gap.csv --drop-missing").err
    table.loc[450, ["f2", "am", "pm"]] = np.nan, 50, 50
    table.to_csv("gap.csv", index=False)
    assert "Took in 0 of 451 rows" in run("update m.qtr gap.csv --drop-missing").err


def test_an_online_fit_says_whose_limits_it_prints_and_how_long_they_hold(days, run):
    table = pd.read_csv("past.csv")
    table[["am", "pm"]] = table[["am", "pm"]].clip(upper=55)
    table.to_csv("capped.csv", index=False)
    out = run(f"fit capped.csv {COLUMNS} --band --online").out
    assert "the last row's limits are" in out
    assert "am = 55, until an outcome passes it." in out


def test_a_plot_takes_rows_that_lack_outcomes(days, run):
    run(f"fit past.csv {COLUMNS} --online -o m.qtr")
    for flags in "", "--fan", "--drop-missing":
        assert "Saved a.png" in run(f"plot m.qtr days.csv {flags} -o a.png").err


def test_a_mistyped_year_does_not_stop_updates_in_silence(days, run, refusal):
    run(f"fit past.csv {COLUMNS} --online -o m.qtr")
    pd.read_csv("days.csv")[440:441].assign(day="2052-03-16").to_csv("typo.csv", index=False)
    run("update m.qtr typo.csv")
    assert "Took in 0" in run("update m.qtr past.csv").err
    assert "before its last date, 2052-03-16" in refusal("update m.qtr days.csv")


def test_a_footnote_changes_nothing(days, run):
    run(f"fit past.csv {COLUMNS} --online -o m.qtr")
    before, results = Path("m.qtr").read_bytes(), set()
    for note in "", "Source: the grid's operator\n", "* estimated,see page 2\n":
        Path("m.qtr").write_bytes(before)
        Path("noted.csv").write_text(Path("days.csv").read_text() + note)
        run("plot m.qtr noted.csv -o a.png")
        results.add((run("update m.qtr noted.csv").err, Path("m.qtr").read_bytes()))
    assert len(results) == 1


def test_a_row_without_any_outcome_keeps_its_forecast(days, run):
    assert "next 300" in run("backtest days.csv --y pm --predictions f2 --x day --band").out


def test_the_command_finds_the_delay_and_says_what_the_model_holds(days, run):
    X, Y = qt.windows(days[1]["am"][:400].cumsum(), horizon=3, lags=1)
    X.join(Y).set_axis(["now", "a", "b", "c"], axis=1).round(2).to_csv("walk.csv", index=False)
    out = run("fit walk.csv --y a,b,c --x now --method box --online").out
    assert "known 3 rows later" in out and "holds its last rows" in out
    assert "known 5 rows later" in run("backtest walk.csv --y a,b,c --method box --delay 5").out


def test_compact_dates_are_dates(days, run, refusal):
    table = pd.read_csv("days.csv").assign(day=lambda t: t.day.str.replace("-", ""))
    table[:440].to_csv("past.csv", index=False)
    table[::-1].to_csv("backwards.csv", index=False)
    table[440:441].to_csv("one.csv", index=False)
    assert "out of order" in refusal(f"fit backwards.csv {COLUMNS} --online --drop-missing")
    assert "day (dates)" in run(f"fit past.csv {COLUMNS} --online -o m.qtr").out
    assert "Took in 1 of 1" in run("update m.qtr one.csv").err


@pytest.mark.parametrize("form", [None, "%d.%m.%Y %H:%M %z"])
def test_local_times_keep_their_offsets(days, run, refusal, form):
    table, flags = (
        pd.read_csv("days.csv", parse_dates=["day"]),
        f"--date-format '{form}'" * bool(form),
    )
    table.day = table.day.dt.tz_localize("Europe/Berlin")
    table.to_csv("zoned.csv", index=False, date_format=form)
    run(f"backtest zoned.csv {COLUMNS} {flags} -o b.csv")
    assert pd.Timestamp(pd.read_csv("b.csv").day[0]).isoformat() == "2024-05-30T00:00:00+02:00"
    run(f"backtest zoned.csv {COLUMNS} {flags} -o b.png")
    out = run(f"fit zoned.csv {COLUMNS} {flags} --where day<2024-06-01 --online -o m.qtr").out
    assert "from 152 rows" in out
    run("plot m.qtr -o a.png")
    assert "time zone" in refusal("update m.qtr days.csv")


@pytest.fixture
def hours(penguins):
    """Four steps a day on a clock that changes, with a forecast for each."""
    times = pd.date_range("2024-01-01", periods=800, freq="6h").tz_localize("Europe/Berlin")
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": times, "f": rng.normal(50, 5, 800).round(2)})
    table["load"] = (table.f + rng.normal(size=800)).round(2)
    return table


def test_a_long_file_gives_the_backtest_of_its_windows(hours, run):
    hours = hours.drop([500, 501])
    text = hours.sample(frac=1, random_state=0).to_csv(index=False, sep=";", decimal=",")
    Path("long.csv").write_text(f"Load by the hour\n{text}Source: the meter\n")
    flags = "--y load --predictions f --time time --horizon 8 --step 4 --start 06:00"
    assert "2 rows later" in run(f"backtest long.csv {flags} --band --history 80 -o b.csv").out
    rows = qt.windows(hours, horizon=8, lags=0, step=4, start="06:00")[1]
    X, Y = rows.filter(like="f_").reset_index(), rows.filter(like="load").to_numpy()
    model = qt.Online(qt.Band(qt.Around(list(X)[1:]))).fit(X[:80], Y[:80])
    found, upper = pd.read_csv("b.csv"), model.backtest(X[80:], Y[80:]).bounds()[1]
    np.testing.assert_allclose(found.filter(like="upper"), upper, 1e-5)
    assert set(found.iloc[:, 0].str[11:]) == {"06:00:00+01:00", "06:00:00+02:00"}


def test_a_model_remembers_how_its_long_file_was_cut(hours, run):
    for name, rows in {"past": hours[:600], "new": hours[590:], "all": hours}.items():
        rows.to_csv(f"{name}.csv", index=False)
    run("fit past.csv --y load --time time --horizon 4 --band --online -o m.qtr")
    assert "Took in 50 of" in run("update m.qtr new.csv").err
    assert "Took in 0 of" in run("update m.qtr all.csv").err
    run("predict m.qtr new.csv -o limits.csv")
    tomorrow = pd.read_csv("limits.csv").iloc[-1]
    assert tomorrow.iloc[0] == "2024-07-19 00:00:00+02:00"
    assert tomorrow.load_lag1 == hours.load.iloc[-1] and 55 < tomorrow.load_step1_upper < 75
    run("plot m.qtr new.csv --row 212 --fan -o tomorrow.png")


def test_a_long_file_of_several_series(hours, run, refusal):
    both = pd.concat([hours.assign(meter=7), hours.assign(meter=12, load=hours.load[::-1].array)])
    both.to_csv("both.csv", index=False)
    both[both.index < 600].to_csv("past.csv", index=False)
    flags = "--y load --time time --horizon 4 --online"
    assert "twice" in refusal(f"fit past.csv {flags}")
    assert "by the next date" in run(f"fit past.csv {flags} --series meter -o m.qtr").out
    assert "Took in 100 of" in run("update m.qtr both.csv").err
    run("predict m.qtr both.csv -o limits.csv")
    assert pd.read_csv("limits.csv").meter[-2:].tolist() == [7, 12]


def test_faults_of_a_long_file_name_their_row(hours, run, refusal):
    flags = "--y load --time time --horizon 4 --method box"
    hours.assign(time=hours.time.mask(hours.index == 9)).to_csv("a.csv", index=False)
    assert "row 11 has values, but no 'time'" in refusal(f"fit a.csv {flags}")
    hours.assign(load=hours.load.astype(str).mask(hours.index == 10, "x")).to_csv("a.csv")
    assert "column 'load', row 12" in refusal(f"fit a.csv {flags}")
    hours.to_csv("a.csv", index=False)
    assert "no column 'price'" in refusal(f"fit a.csv {flags} --predictions price")
    assert "--time and --horizon" in refusal("fit a.csv --y load --horizon 4")
    hours.assign(time=range(1200, 2000)).to_csv("a.csv", index=False)
    assert "from 199 rows" in run(f"fit a.csv {flags}").out
