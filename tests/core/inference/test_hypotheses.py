"""The tests of constraints and of symmetry; benchmarks/inference.py has the long simulations."""

import attrs
import numpy as np
import pytest

import quantour as qt
from quantour.inference import constraint_test, symmetry_test


def normal(rng, n=300):
    return rng.normal(size=(n, 2))


def student(rng):
    return normal(rng) / np.sqrt(rng.chisquare(5, (300, 1)))


def rounded(rng):
    return (normal(rng) + 0.3).round()


def cross(rng):
    """Centrally symmetric, but tall near the centre and wide further out."""
    return np.vstack([normal(rng, 200) * [0.2, 1], normal(rng, 100) * [4, 0.5]])


def p_values(test, design, hypothesis, count, **options):
    samples = (design(np.random.default_rng(seed)) for seed in range(count))
    return np.array([test(Y, hypothesis, n_resamples=39, **options).p_value for Y in samples])


@attrs.frozen
class TwiceAsWide(qt.Constraint):
    """A = t diag(1, 4), written with an auxiliary variable and a redundant entry."""

    n_auxiliary = 1

    def cones(self, A, b, t):
        return [qt.Zero(A - t[0] * np.diag([1, 4]))]


@attrs.frozen
class Positive(qt.Constraint):
    def cones(self, A, b):
        return [qt.Nonnegative(b)]


@pytest.mark.parametrize(
    ("test", "hypothesis", "design"),
    [
        (constraint_test, "spherical", student),
        (constraint_test, qt.FixedCenter([1e6, 3]), lambda rng: normal(rng) + np.array([1e6, 3])),
        (constraint_test, TwiceAsWide(), lambda rng: normal(rng) * [2, 1]),
        (constraint_test, "spherical", rounded),
        (symmetry_test, "elliptical", rounded),
        (symmetry_test, "central", cross),
        (symmetry_test, "elliptical", lambda rng: student(rng) @ [[1, 50], [0, 20]] + 7),
        (symmetry_test, "spherical", student),
    ],
)
def test_p_values_are_uniform_under_the_hypothesis(test, hypothesis, design):
    found = p_values(test, design, hypothesis, 80)
    assert 0.4 < found.mean() < 0.6
    assert 0.08 < (found <= 0.2).mean() < 0.33


@pytest.mark.parametrize(
    ("test", "hypothesis", "design"),
    [
        (constraint_test, "diagonal", lambda rng: normal(rng) @ [[1, 0.35], [0, 0.937]]),
        (constraint_test, "zero_center", lambda rng: normal(rng) + 0.3),
        (constraint_test, TwiceAsWide(), normal),
        (symmetry_test, "central", lambda rng: rng.gamma(2, size=(300, 2))),
        (symmetry_test, "central", lambda rng: rng.gamma(2, size=300)),
        (symmetry_test, "central", lambda rng: rng.gamma(2, size=(300, 2)).round()),
        (symmetry_test, "elliptical", cross),
        (symmetry_test, "spherical", lambda rng: normal(rng) * [1, 1.5]),
    ],
)
def test_departures_are_found(test, hypothesis, design):
    assert (p_values(test, design, hypothesis, 15) <= 0.05).mean() >= 0.8


def wedge(rng):
    """Skewed along the first axis, and unchanged by negating both of the others, but not one."""
    height = rng.gamma(2, size=(300, 1))
    return np.hstack([height, normal(rng) @ [[1, 0.5], [0, 1]] * height**0.5]) + 5


def twins(rng):
    """Skewed, and exchangeable but for a shift."""
    return rng.gamma(2, size=(300, 1)) + rng.gamma(2, size=(300, 2)) + [0, 9]


@pytest.mark.parametrize(
    ("design", "kind", "right", "wrong"),
    [(wedge, "axial", {0: 1}, [0, 1, 0]), (twins, "hyperplane", [1, -1], [1, 1])],
)
def test_mirror_symmetries_hold_only_in_their_own_direction(design, kind, right, wrong):
    found = p_values(symmetry_test, design, kind, 60, direction=right)
    assert 0.4 < found.mean() < 0.6 and 0.08 < (found <= 0.2).mean() < 0.33
    assert (p_values(symmetry_test, design, kind, 10, direction=wrong) <= 0.05).mean() >= 0.8


def test_an_axis_is_not_a_hyperplane_and_each_needs_a_direction():
    Y = wedge(np.random.default_rng(0))
    assert symmetry_test(Y, "hyperplane", 99, direction=[0, 1, 0]).p_value == 0.01
    with pytest.raises(ValueError, match="need a direction"):
        symmetry_test(Y, "axial")


def test_degrees_of_freedom_count_independent_equalities():
    Y = np.random.default_rng(0).normal(size=(300, 3))
    cases = ["diagonal", ["diagonal", "spherical", "c4"], qt.OrthogonalB([1, 0, 0])]
    assert [constraint_test(Y, c, n_resamples=50).degrees_of_freedom for c in cases] == [3, 5, 1]
    assert constraint_test(Y, "diagonal", [0.3, 0.7], 50).degrees_of_freedom == 6


@pytest.mark.parametrize(
    ("test", "hypothesis"), [(constraint_test, "spherical"), (symmetry_test, "elliptical")]
)
def test_groups_and_copies_are_resampled_together(test, hypothesis):
    def households(rng):
        return normal(rng, 80).repeat(5, axis=0) + 0.05 * normal(rng, 400)

    assert p_values(test, households, hypothesis, 30, groups=range(400)).mean() < 0.3
    assert p_values(test, households, hypothesis, 30).mean() > 0.35
    assert p_values(test, households, hypothesis, 30, groups=np.arange(400) // 5).mean() > 0.35
    assert p_values(test, lambda rng: normal(rng, 80).repeat(5, 0), hypothesis, 30).mean() > 0.35


@pytest.mark.parametrize(
    ("test", "hypothesis"), [(constraint_test, "zero_center"), (symmetry_test, "central")]
)
def test_weights_undo_biased_sampling(test, hypothesis):
    rng = np.random.default_rng(0)
    Y = normal(rng, 6000)
    chance = np.where(Y[:, 0] > 0.5, 0.2, 1)
    kept = rng.uniform(size=6000) < chance
    assert test(Y[kept], hypothesis, n_resamples=99).p_value <= 0.01
    assert test(Y[kept], hypothesis, n_resamples=99, sample_weight=1 / chance[kept]).p_value > 0.05


def test_units_do_not_matter():
    Y = student(np.random.default_rng(0))
    for test, hypothesis in (constraint_test, "diagonal"), (symmetry_test, "elliptical"):
        both = (test(Z, hypothesis, n_resamples=50) for Z in (Y, Y * [1e-6, 1e6] + [1, 1e8]))
        assert next(both).statistic == pytest.approx(next(both).statistic, rel=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda Y: constraint_test(Y, Positive()), "no equality, so"),
        (lambda Y: constraint_test(Y, "c2"), "no equality to test"),
        (lambda Y: constraint_test(Y, "diagonal", [0.5, 0.99]), "level 0.99 needs 1,000 rows"),
        (lambda Y: constraint_test(np.tile(Y[:8], (5, 1)), "diagonal"), "20 rows.*as 8"),
        (lambda Y: constraint_test(Y, "diagonal", groups=np.arange(300) > 2), "must hold 6 rows"),
        (lambda Y: symmetry_test(Y.clip(0.5)), "column 0 is 0.5 in 7.% of the rows"),
        (lambda Y: constraint_test(Y, "spherical", n_resamples=2), "n_resamples"),
        (lambda Y: symmetry_test(Y, groups=np.arange(300) % 2), "2 effective rows or groups"),
        (lambda Y: symmetry_test(Y, "radial"), "kind must be"),
        (lambda Y: symmetry_test(Y, level=0.5), "two levels"),
        (lambda Y: symmetry_test(Y * [1, 0]), "constant"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(normal(np.random.default_rng(0)))
