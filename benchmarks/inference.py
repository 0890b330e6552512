"""The tests' size, power and cost, the intervals' coverage, and the robust fit's volume.

python -m benchmarks.inference [size] [rounded] [power] [cost] [coverage] [fewest] [robust]
"""

import sys
import time

import numpy as np
from scipy import stats

import quantour as qt
from benchmarks.peer import cvxpy_ellipsoid
from benchmarks.timing import one_thread, print_table
from quantour.inference import bootstrap, constraint_test, posterior, symmetry_test

ROWS, RESAMPLES, DRAWS = 300, 199, 99


def normal(rng, n=ROWS):
    return rng.normal(size=(n, 2))


def student(rng, n=ROWS):
    return normal(rng, n) / np.sqrt(rng.chisquare(5, (n, 1)) / 5)


def disc(rng):
    Z = normal(rng)
    return Z * np.sqrt(rng.uniform(size=(ROWS, 1)) / (Z**2).sum(axis=1, keepdims=True))


def mauchly(Y):
    """Mauchly's likelihood-ratio test that the covariance is a multiple of the identity."""
    (n, m), S = Y.shape, np.cov(Y.T)
    ratio = np.linalg.det(S) / (np.trace(S) / m) ** m
    statistic = -(n - 1 - (2 * m * m + m + 2) / (6 * m)) * np.log(ratio)
    return stats.chi2.sf(statistic, m * (m + 1) / 2 - 1)


def mardia(Y):
    """Mardia's test of multivariate skewness."""
    (n, m), Z = Y.shape, Y - Y.mean(axis=0)
    products = Z @ np.linalg.solve(Z.T @ Z / n, Z.T)
    return stats.chi2.sf(n * (products**3).mean() / 6, m * (m + 1) * (m + 2) / 6)


def ours(test, hypothesis):
    # A p-value that is a rank keeps its size with few resamples.
    count = 39 if test is symmetry_test else RESAMPLES
    return lambda Y, seed: test(Y, hypothesis, n_resamples=count, random_state=seed).p_value


TESTS = {
    **{f"constraint: {c}": ours(constraint_test, c) for c in ("diagonal", "spherical")},
    "constraint: zero_center": ours(constraint_test, "zero_center"),
    **{f"symmetry: {k}": ours(symmetry_test, k) for k in ("central", "elliptical", "spherical")},
    "Mauchly's sphericity": lambda Y, seed: mauchly(Y),
    "Mardia's skewness": lambda Y, seed: mardia(Y),
}


def rejections(designs, replications):
    def rate(test, design):
        samples = (design(np.random.default_rng(seed)) for seed in range(replications))
        return f"{np.mean([test(Y, seed) <= 0.05 for seed, Y in enumerate(samples)]):.3f}"

    rows = ([name, *(rate(test, d) for d in designs.values())] for name, test in TESTS.items())
    print_table(["Test", *designs], rows)


def checks():
    """How often `diagnose` finds a problem in a fit of the right family, and in a wrong one."""

    def people(seed, n, shift=0.0):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.uniform(size=n), rng.integers(2, size=n)])
        Y = 2 * X + rng.normal(size=(n, 2)) @ [[1, 0.6], [0, 0.8]]
        return X, Y + np.outer(X[:, 0] > 0.75, [shift, 0])

    def row(n, n_new):
        found = np.zeros(2)
        for seed in range(100):
            fit = qt.SuperlevelQuantile(density="em").fit(*people(seed, n))
            found += [
                bool(qt.diagnose(fit, *people(100 + seed, n_new, s)).problems) for s in (0, 0.5)
            ]
        return n, n_new, *(f"{share:.2f}" for share in found / 100)

    rows = (row(*sizes) for sizes in [(400, 400), (2000, 500), (1000, 1000)])
    print_table(["Rows fitted", "Rows checked", "Right", "One band shifted"], rows)


def size():
    rejections({"Normal": normal, "t₅": student, "Uniform on a disc": disc}, 2000)


def rounded():
    """Normal rows, on a grid that is not symmetric about their centre."""

    def design(step):
        return lambda rng: np.round((normal(rng) + 0.3) / step) * step - 0.3

    rejections({f"Step {step}": design(step) for step in (0.5, 1)}, 1000)


def power():
    root = np.linalg.cholesky([[1, 0.35], [0.35, 1]])
    designs = {
        "Correlation 0.35": lambda rng: normal(rng) @ root.T,
        "Gamma(2) margins": lambda rng: rng.gamma(2, size=(ROWS, 2)) - 2,
    }
    rejections(designs, 300)


def cost():
    Y = normal(np.random.default_rng(0), 1000)

    def seconds(function, *arguments):
        times = []
        for _ in range(7):
            start = time.process_time()
            function(Y, *arguments)
            times.append(time.process_time() - start)
        return min(times)

    peer = seconds(cvxpy_ellipsoid, 0.5)
    tests = [(constraint_test, "diagonal"), (symmetry_test, "central")]
    tests += [(symmetry_test, "elliptical"), (symmetry_test, "spherical")]
    times = {f"{test.__name__}: {name}": seconds(test, name) for test, name in tests}
    rows = ([name, f"{t * 1e3:.0f} ms", f"{t / peer:.1f}"] for name, t in times.items())
    print_table(["Test", "Time", "CVXPY fits"], rows)


def coverage():
    """Two standard normal responses; with a covariate, the first has a slope of 2."""
    area, limit = np.pi * stats.chi2.ppf(0.9, 2), stats.norm.ppf(0.975)

    def ellipse(model):
        region = model.predict_region()
        return region.center[0], region.volume(), region.bounds()[1][0]

    def slope(model):
        return np.diff(model.predict_region([-0.5, 0.5]).center[:, 0])

    def density(model):
        below = model.probability(upper={0: 1.0})
        return model.predict_quantile(output=0, level=0.975), np.squeeze(below)

    def resampled(model, statistic, covariate=False):
        def run(rng):
            x, Y = rng.uniform(-1, 1, ROWS) if covariate else None, normal(rng)
            Y[:, 0] += 2 * x if covariate else 0
            return bootstrap(model, statistic, x, Y, DRAWS, random_state=rng)

        return run

    def bayesian(rng):
        return posterior(qt.SuperlevelQuantile().fit(normal(rng)), density, DRAWS)

    shape = {"centre": 0, "volume": area, "upper bound": np.sqrt(area / np.pi)}
    answers = {"97.5% limit": limit, "probability": stats.norm.cdf(1)}
    studies = [
        ("bootstrap, elliptical", resampled(qt.EllipticalQuantile(), ellipse), shape, 400),
        (
            "bootstrap, elliptical",
            resampled(qt.EllipticalQuantile(), slope, True),
            {"slope": 2},
            400,
        ),
        ("bootstrap, EM", resampled(qt.SuperlevelQuantile(density="em"), density), answers, 200),
        ("posterior, Gibbs", bayesian, answers, 200),
    ]

    def rows():
        for name, run, truths, replications in studies:
            results = [run(np.random.default_rng(seed)) for seed in range(replications)]
            ends = np.array([[r.interval(p) for p in (0.9, 0.95)] for r in results])
            truth = np.array([*truths.values()])
            shares = ((ends[:, :, 0] <= truth) & (truth <= ends[:, :, 1])).mean(axis=0)
            for statistic, pair in zip(truths, shares.T, strict=True):
                yield name, statistic, replications, *(f"{share:.3f}" for share in pair)

    print_table(["Method", "Statistic", "Replications", "90%", "95%"], rows())


def fewest():
    """The 95% intervals of each kind of model, on the fewest rows that `bootstrap` accepts."""
    ellipse, far = qt.EllipticalQuantile(), qt.EllipticalQuantile(level=0.99)
    models = {
        "ellipse": (ellipse, 200, 2),
        "ellipse, level 0.99": (far, 2000, 2),
        "ellipse, four responses": (ellipse, 400, 4),
        "box": (qt.BoxQuantile(), 200, 2),
        "calibrated ellipse": (qt.Conformal(ellipse), 200, 2),
        "`EMMixture`": (qt.SuperlevelQuantile(density="em"), 100, 2),
    }
    noises = {
        "Normal": np.random.Generator.normal,
        "Gamma(2)": lambda rng, size: rng.gamma(2, size=size),
    }

    def statistic(model):
        region = model.predict_region()
        return region.log_volume(), region.bounds()[1][0]

    def share(model, n, m, noise):
        truth = statistic(model.fit(noise(np.random.default_rng(0), size=(20_000 * m, m))))
        samples = (noise(np.random.default_rng(seed), size=(n, m)) for seed in range(1, 101))
        ends = np.array([bootstrap(model, statistic, Y, None, DRAWS).interval() for Y in samples])
        held = (ends[:, 0] <= truth) & (truth <= ends[:, 1])
        return ", ".join(f"{value:.2f}" for value in held.mean(axis=0))

    rows = ([name, s[1], *(share(*s, e) for e in noises.values())] for name, s in models.items())
    print_table(["Model", "Rows", *noises], rows)


def robust():
    """Volumes at level 0.9 on 1,200 rows, relative to the ordinary fit's on the clean rows."""

    def ratios(rng, noise, form):
        x = None if form == "no covariates" else rng.uniform(-1, 1, 1200)
        at = None if x is None else np.linspace(-0.8, 0.8, 9)
        clean = noise(rng, 1200)
        if x is not None:
            clean = clean * np.exp(x / 2)[:, None] + 2 * x[:, None]
        dirty = clean.copy()
        dirty[:24, 0] += 10 ** rng.uniform(1.3, 3, 24)

        def volume(Y, robust):
            model = qt.EllipticalQuantile(robust=robust)
            if form == "local linear":
                model = qt.LocalQuantile(estimator=model, weighting=qt.KNearest(400), degree=1)
            return model.fit(x, Y).predict_region(at).volume().mean()

        volumes = [volume(clean, True), volume(dirty, True), volume(dirty, False)]
        return np.divide(volumes, volume(clean, False))

    def rows():
        for form in "no covariates", "linear", "local linear":
            for name, noise in ("normal", normal), ("t₅", student):
                found = [ratios(np.random.default_rng(seed), noise, form) for seed in range(40)]
                low, middle, high = np.quantile(found, [0, 0.5, 1], axis=0)
                cells = (f"{middle[j]:.2f} ({low[j]:.2f}–{high[j]:.2f})" for j in range(2))
                yield form, name, *cells, f"{middle[2]:,.0f}"

    print_table(["Fit", "Noise", "Robust, clean", "Robust, 2% outliers", "Ordinary, 2%"], rows())


if __name__ == "__main__":
    with one_thread(), qt.ignore_extrapolation():
        for name in sys.argv[1:] or [
            "size",
            "rounded",
            "power",
            "cost",
            "coverage",
            "fewest",
            "robust",
            "checks",
        ]:
            globals()[name]()
