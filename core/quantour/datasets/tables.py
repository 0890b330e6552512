"""Simulated tables with named columns, as the guides use. None describes anything real."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from quantour.arrays import Array
from quantour.inputs.settings import check_count, check_seed


def patients(n: int = 2000, random_state: Any = 0, *, as_reported: bool = False) -> pd.DataFrame:
    """Simulate two kidney tests, ``creatinine`` (µmol/L) and ``urea`` (mmol/L).

    Their logs are normal and correlated, and rise with ``age`` and for the male ``sex``. A tenth
    of the rows have the ``status`` "ill" and not "healthy", and higher creatinine.

    With `as_reported`, each result is missing with probability 0.08, and a low urea is the text
    "<3" or "<3.5", as one or the other of two analysers gives it.

    Examples
    --------
    >>> list(patients())
    ['age', 'sex', 'status', 'creatinine', 'urea']
    """
    n, rng = _start(n, random_state)
    age, male, ill = rng.integers(20, 86, n), rng.random(n) < 0.5, rng.random(n) < 0.1
    years = (age - 20) / 65
    noise = rng.multivariate_normal([0, 0], [[0.017, 0.022], [0.022, 0.048]], n, method="cholesky")
    creatinine = np.exp(4.15 + 0.25 * male + 0.2 * years**2 + 0.35 * ill + noise[:, 0])
    urea = np.exp(1.35 + 0.12 * male + 0.4 * years + 0.1 * ill + noise[:, 1])
    table = pd.DataFrame(
        {
            "age": age,
            "sex": np.where(male, "male", "female"),
            "status": np.where(ill, "ill", "healthy"),
            "creatinine": creatinine.round(1),
            "urea": urea.round(2),
        }
    )
    if as_reported:
        limits = pd.Series(rng.choice([3, 3.5], n))
        low = table["urea"] < limits
        table["urea"] = table["urea"].astype(object).mask(low, limits.map("<{:g}".format))
        for name in "creatinine", "urea":
            table[name] = table[name].mask(rng.random(n) < 0.08)
    return table


def children(n: int = 2000, random_state: Any = 0) -> pd.DataFrame:
    """Simulate the ``height`` (cm) and ``weight`` (kg) of children, by ``age`` and ``sex``.

    Each is a "girl" or a "boy" of 2 to 20 years. Height is normal, and girls stop growing sooner.
    Weight is skewed, and its correlation with height weakens with age.

    Examples
    --------
    >>> list(children())
    ['age', 'sex', 'height', 'weight']
    """
    n, rng = _start(n, random_state)
    age, boy = rng.uniform(2, 20, n).round(2), rng.random(n) < 0.5
    spurt = expit((age - 11.5 - 2 * boy) / 1.1)
    median = 64 + (94 + 7 * boy) * (1 - np.exp(-age / 7.5)) + (11 + 8 * boy) * spurt
    height = median * (1 + (0.04 + 0.04 * spurt * (1 - spurt)) * rng.standard_normal(n))
    build = (0.06 + 0.007 * age) * (rng.gamma(9, 1 / 3, n) - 3)
    mass_index = (15.5 + 7 * expit((age - 12) / 2.5)) * np.exp(build)
    return pd.DataFrame(
        {
            "age": age,
            "sex": np.where(boy, "boy", "girl"),
            "height": height.round(1),
            "weight": (mass_index * (height / 100) ** 2).round(1),
        }
    )


def households(n: int = 2000, random_state: Any = 0, *, as_reported: bool = False) -> pd.DataFrame:
    """Simulate a year's spending on ``food``, ``housing`` and ``utilities``, in dollars.

    Each is lognormal given ``income``, with the elasticities 0.4, 0.6 and 0.2. The ``tenure`` is
    "owner" or "renter", and renters pay more for housing and less for utilities. The survey holds
    too many renters, which ``weight`` corrects.

    With `as_reported`, each ``household`` is interviewed about twice and keeps most of its habits,
    food is recalled to the nearest $5 a week, and a twentieth of the incomes are missing.

    Examples
    --------
    >>> list(households())
    ['income', 'tenure', 'weight', 'food', 'housing', 'utilities']
    """
    n, rng = _start(n, random_state)
    renter = rng.random(n) < 0.5
    log_income = rng.normal(-0.2 * renter, 0.5)
    spread = np.array([0.3, 0.35, 0.25])
    noise = spread * rng.multivariate_normal([0] * 3, 0.3 + 0.7 * np.eye(3), n, method="cholesky")
    if as_reported:
        who = np.sort(rng.integers(0, (n + 1) // 2, n))
        renter, log_income = renter[who], log_income[who]
        noise = 0.8 * noise[who] + 0.6 * np.roll(noise, n // 2, axis=0)
    trend = np.outer(log_income, [0.4, 0.6, 0.2]) + np.outer(renter, [0, 0.2, -0.3])
    spending = (np.exp(trend + noise) * [7000, 12_000, 3000]).round()
    table = pd.DataFrame(
        {
            "income": (65_000 * np.exp(log_income)).round(-2),
            "tenure": np.where(renter, "renter", "owner"),
            "weight": np.where(renter, 0.7, 1.3),
        }
        | dict(zip(["food", "housing", "utilities"], spending.T, strict=True))
    )
    if as_reported:
        table.insert(0, "household", who)
        table["food"] = 260 * (table["food"] / 260).round()
        table["income"] = table["income"].mask(rng.random(n) < 0.05)
    return table


def power(n: int = 2000, random_state: Any = 0, *, as_reported: bool = False) -> pd.DataFrame:
    """Simulate a day's output of a ``wind`` farm and a ``solar`` farm, in MWh.

    The covariates are forecasts of ``wind_speed`` (m/s) and ``cloud`` cover (a share). Weather
    that is worse than forecast brings more wind and less sun, so the errors offset each other.

    With `as_reported`, the days are in order, and the forecasts err alike for days on end.

    Examples
    --------
    >>> list(power())
    ['wind_speed', 'cloud', 'wind', 'solar']
    """
    n, rng = _start(n, random_state)
    speed, cloud = 9 * rng.weibull(2.5, n), rng.beta(2, 2, n)
    draws = rng.multivariate_normal([0, 0], [[1, -0.7], [-0.7, 1]], n, method="cholesky")
    noise = _persistent(draws, 0.8) if as_reported else draws
    return pd.DataFrame(
        {
            "wind_speed": speed.round(1),
            "cloud": cloud.round(2),
            "wind": (500 * expit((speed - 9 + 0.8 * noise[:, 0]) / 2)).round(1),
            "solar": (400 * expit(2 - 4 * cloud + 0.4 * noise[:, 1])).round(1),
        }
    )


def load(random_state: Any = 0) -> pd.DataFrame:
    """Simulate a town's hourly ``load``, in MW, at each ``time`` of 2022 to 2024 in Paris.

    It follows the local clock, through daylight saving. The meter fails for five hours, and the
    noise doubles in 2024.

    Examples
    --------
    >>> list(load())
    ['time', 'load']
    """
    time = pd.date_range("2022-01-01", "2024-12-31 23:00", freq="h", tz="Europe/Paris")
    n, rng = _start(len(time), random_state)
    noise = _persistent(rng.normal(0, 2.3, n), 0.9) * np.where(time.year < 2024, 1, 2)
    table = pd.DataFrame({"time": time, "load": 100 - 20 * np.cos(time.hour * np.pi / 12) + noise})
    return table.drop(range(5000, 5005)).round({"load": 1})


def _persistent(noise: Array, correlation: float) -> Array:
    """Give consecutive rows a correlation, and keep the variance."""
    from scipy.signal import lfilter

    return np.asarray(lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise, axis=0))


def _start(n: int, random_state: Any) -> tuple[int, np.random.Generator]:
    return check_count(n, "n"), np.random.default_rng(check_seed(random_state))
