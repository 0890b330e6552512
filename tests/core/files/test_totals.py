import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour.files.settings import Condition, Dialect, Roles
from quantour.files.variables import read_training

PENGUINS = qt.datasets.penguins()[["species", "bill_length_mm", "bill_depth_mm", "body_mass_g"]]
NUMBERS = PENGUINS.iloc[:, 1:]
ROLES = Roles(["bill_length_mm", "bill_depth_mm"], [], [])


@pytest.fixture
def read(tmp_path):
    def read(*pieces, roles=ROLES, csv=None, note="", **dialect):
        path = tmp_path / "a.csv"
        path.write_text(pd.concat(pieces).to_csv(index=False, **csv or {}) + note, "utf-8")
        return read_training(path, roles, Dialect(**dialect))

    return read


def summaries(*names, table=NUMBERS, places=2):
    return table.agg(list(names)).round(places).assign(species=[f"合計 {n}" for n in names])


@pytest.mark.parametrize("places", [1, 2, 12])
@pytest.mark.parametrize(
    "name", ["sum", "mean", "count", "std", "var", "sem", "median", "min", "max"]
)
def test_a_last_row_of_any_statistic_is_refused(name, places, read):
    with pytest.raises(ValueError, match=f"row 335 .'合計 {name}'. sums up the others;"):
        read(PENGUINS, summaries(name, places=places))


@pytest.mark.parametrize(
    ("pieces", "row"),
    [
        ([PENGUINS, NUMBERS.describe().round(1)], 335),
        ([PENGUINS, summaries("mean", "skew", "std")], 335),
        ([PENGUINS, summaries("skew", "mean")], 336),
        ([PENGUINS, NUMBERS.agg(["mean"]).map(lambda value: float(f"{value:.3g}"))], 335),
        ([PENGUINS, summaries("mean").assign(body_mass_g=NUMBERS.body_mass_g.sum())], 335),
        ([PENGUINS, summaries("sum").assign(bill_depth_mm=np.nan)], 335),
        ([PENGUINS.round(), summaries("sum")], 335),
        ([summaries("sum")[PENGUINS.columns], PENGUINS], 2),
        ([PENGUINS[:100], summaries("sum"), PENGUINS[100:]], 102),
        ([PENGUINS[:12], summaries("sum", table=NUMBERS[:12]), PENGUINS[12:]], 14),
    ],
)
def test_summaries_as_people_lay_them_out(pieces, row, read):
    with pytest.raises(ValueError, match=f"row {row} .*sums up"):
        read(*pieces, csv={"sep": ";", "decimal": ","}, note="Source: a survey\n")
    assert len(read(*pieces, no_totals=True)) == sum(map(len, pieces))


def test_a_summary_counts_only_if_it_is_chosen(read):
    others, gentoo = (Condition("species", sign, ["Gentoo"]) for sign in ("!=", "="))
    with pytest.raises(ValueError, match="row 335"):
        read(PENGUINS, summaries("mean"), where=(others,))
    assert len(read(PENGUINS, summaries("mean"), where=(gentoo,))) == 119


def test_observations_are_not_taken_for_summaries(read):
    rng = np.random.default_rng(0)
    designs = [
        lambda n: rng.normal(size=(n, 3)).round(1),
        lambda n: rng.poisson(0.7, (n, 3)),
        lambda n: rng.poisson(0.5, (n, 3)).cumsum(axis=0),
        lambda n: np.sort(rng.lognormal(0, 2, (n, 3)), axis=0).round(),
        lambda n: np.r_[rng.integers(1, 9, (n, 3)), np.zeros((5, 3))],
        lambda n: np.c_[np.arange(n), rng.integers(-5, 6, (n, 1)) * [1, 1.8]],
    ]
    for design in designs:
        for n in 8, 15, 40, 100, 400:
            table = pd.DataFrame(design(n), columns=NUMBERS.columns)
            assert len(read(table.assign(name=["a"] * (len(table) - 1) + ["Total"]))) == len(table)
