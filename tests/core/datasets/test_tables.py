import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import quantour as qt


def test_households_have_the_stated_elasticities():
    table = qt.datasets.households(20_000)
    X = np.column_stack([np.log(table["income"]), table["tenure"] == "renter"])
    fit = LinearRegression().fit(X, np.log(table[["food", "housing", "utilities"]]))
    assert fit.coef_[:, 0] == pytest.approx([0.4, 0.6, 0.2], abs=0.015)


def test_ill_patients_have_higher_creatinine():
    medians = qt.datasets.patients().groupby("status")["creatinine"].median()
    assert medians["ill"] > 1.3 * medians["healthy"]


def test_the_errors_of_wind_and_sun_offset_each_other():
    table = qt.datasets.power(50_000).query("8.8 < wind_speed < 9.2 and 0.47 < cloud < 0.53")
    assert table["wind"].corr(table["solar"]) < -0.5


def test_reported_results_agree_with_the_exact_ones():
    exact, reported = qt.datasets.patients(), qt.datasets.patients(as_reported=True)
    low = reported["urea"].isin(["<3", "<3.5"])
    assert (
        low.sum() > 50 and (exact["urea"][low] < reported["urea"][low].str[1:].astype(float)).all()
    )
    assert reported["urea"].isna().mean() == pytest.approx(0.08, abs=0.02)
    assert (reported["urea"] == exact["urea"])[~low & reported["urea"].notna()].all()


def test_girls_stop_growing_sooner_and_weight_parts_from_height():
    table = qt.datasets.children(50_000)
    years = table.groupby(["sex", table["age"].astype(int)])
    gains = years["height"].median().diff()
    assert gains["girl", 11] > gains["boy", 11] and gains["girl", 15] < gains["boy", 15]
    correlations = years["height"].corr(table["weight"])
    assert correlations["girl", 4] > correlations["girl", 18] + 0.2


def test_reported_households_keep_their_habits():
    table = qt.datasets.households(20_000, as_reported=True)
    habits = np.log(table["housing"] / table["income"] ** 0.6) - 0.2 * (table["tenure"] == "renter")
    again = table["household"].diff() == 0
    assert habits[again].corr(habits.shift()[again]) == pytest.approx(0.8**2, abs=0.03)
    assert habits.std() == pytest.approx(0.35, abs=0.01)
    assert not (table["food"] % 260).any()


def test_reported_power_errs_alike_for_days():
    table = qt.datasets.power(20_000, as_reported=True)
    errors = np.log(table["solar"] / (400 - table["solar"])) + 4 * table["cloud"]
    assert [errors.autocorr(), errors.std()] == pytest.approx([0.8, 0.4], abs=0.02)


def test_the_load_has_short_long_and_broken_days():
    hours = qt.datasets.load()["time"].dt.date.value_counts().value_counts()
    assert hours.drop(24).to_dict() == {23: 3, 25: 3, 19: 1}
