"""Plugins as their users meet them: installed by pip, and found by another process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
TESTED = ("quantour-diamonds", "quantour-shift", "quantour-student")


def python(*arguments, site):
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"PYTHONPATH": path, "MPLBACKEND": "Agg"}
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, cwd=site.parent, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def script(code, site):
    return python("-c", "import numpy, pytest, quantour as qt" + textwrap.dedent(code), site=site)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = tmp_path_factory.mktemp("plugins") / "site"
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    packages = [EXAMPLES / name for name in ("my-parts", *TESTED)]
    python("-m", "pip", "install", *options, *packages, site=site)
    return site


@pytest.mark.parametrize("package", TESTED)
def test_an_example_passes_its_own_tests(package, site):
    tests = EXAMPLES / package / "tests"
    assert " passed" in python("-m", "pytest", "-p", "no:cacheprovider", tests, site=site)


def test_the_constraint_on_every_solver_and_the_weighting(site):
    script(
        """
        rng = numpy.random.default_rng(0)
        X, Y = rng.uniform(-2, 2, (300, 1)), rng.normal(size=(300, 2)) @ [[3, 1], [0, 1]]
        objectives = []
        for solver in "native", "clarabel", "scs":
            model = qt.EllipticalQuantile(constraints="equal_diagonal", solver=solver).fit(Y)
            A = model.predict_region().matrix
            assert A[0, 0] == pytest.approx(A[1, 1]) and abs(A[0, 1]) > 0.1
            objectives.append(model.objective_)
        assert objectives == pytest.approx(objectives[:1] * 3, rel=1e-4)

        local = qt.LocalQuantile(estimator=qt.EllipticalQuantile(), weighting="triangular")
        by_hand = qt.EllipticalQuantile().fit(Y, sample_weight=(1 - abs(X[:, 0] - 0.5)).clip(0))
        found = local.fit(X, Y).predict_region([[0.5]]).volume()
        assert found == pytest.approx([by_hand.predict_region().volume()], rel=1e-4)

        from my_parts import EqualDiagonal, Triangular
        qt.testing.check_constraint(EqualDiagonal())
        qt.testing.check_weighting(Triangular())
        """,
        site,
    )


def test_the_command_finds_them_and_a_file_names_the_plugin_it_needs(site):
    import quantour as qt

    qt.datasets.penguins().to_csv(site.parent / "penguins.csv")
    command = Path(sys.executable).with_name("quantour")
    assert "equal_diagonal" in python(command, "plugins", site=site)
    flags = ["--y", "bill_length_mm,bill_depth_mm", "--method", "diamond", "-o", "diamond.qtr"]
    assert "(diamond)" in python(command, "fit", "penguins.csv", *flags, site=site)
    with pytest.raises(ValueError, match="missing plugin.*'diamond'.*'quantour_diamonds'"):
        qt.load(site.parent / "diamond.qtr")


BANDED = """
import attrs, numpy as np, quantour as qt

@attrs.frozen
class Banded(qt.Weighting):
    width: float = 1.0
    spread_ = qt.learnt()

    def fit(self, X, Y, sample_weight=None):
        return attrs.evolve(self, spread_=X.std(axis=0))

    def weights(self, X, at):
        return (np.abs(at[:, None] - X) <= self.width * self.spread_).all(axis=-1)

assert Banded(width=2).get_params() == {"width": 2}
qt.register(Banded, name="banded")
"""


def test_a_file_of_parts_serves_every_command_and_their_workers(tmp_path):
    import quantour as qt

    (tmp_path / "code").mkdir()
    (tmp_path / "code/banded.py").write_text(BANDED)
    qt.datasets.penguins().to_csv(tmp_path / "penguins.csv")

    def run(line):
        command = Path(sys.executable).with_name("quantour")
        return python(command, *line.split(), "--plugin", "code/banded.py", site=tmp_path / "site")

    table = "penguins.csv --y bill_length_mm,bill_depth_mm --x body_mass_g"
    assert "Banded" in run("plugins")
    run(f"fit {table} --weighting banded -o model.qtr")
    assert run("predict model.qtr penguins.csv").count("\n") > 300
    run(f"compare {table} --methods banded --splits 2 --jobs 2 -o study.csv")
    assert (tmp_path / "study.csv").read_text().count(",ok,") == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [("json.py", "Another module"), ("idle_parts.py", "no part"), ("parts.txt", "Python file")],
)
def test_a_file_that_is_no_plugin_is_refused(name, message, tmp_path, capsys, monkeypatch):
    from quantour.cli import main

    monkeypatch.setattr(sys, "path", sys.path[:])
    (tmp_path / name).write_text("")
    assert main(["plugins", "--plugin", str(tmp_path / name)]) == 1
    assert message in capsys.readouterr().err


RIVAL = """
import attrs, quantour as qt

@attrs.frozen
class Rival(qt.Constraint):
    def cones(self, A, b):
        return []

@qt.hookimpl
def quantour_components():
    return {"c4": Rival, "knn": Rival}
"""


def test_faulty_plugins_are_reported_and_the_rest_works(tmp_path):
    site = tmp_path / "site"
    modules = {
        "a_broken": "import a_library_that_is_missing",
        "b_misspelt": RIVAL.replace("quantour_components", "quantour_component"),
        "c_rival": RIVAL,
    }
    for name, source in modules.items():
        record = site / f"{name}-1.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[quantour]\n{name} = {name}\n")
        (site / f"{name}.py").write_text(source)
    script(
        """
        with pytest.warns(qt.PluginWarning) as caught:
            assert isinstance(qt.resolve("c2", qt.Constraint), qt.C2)
        broken, misspelt = sorted(str(warning.message) for warning in caught)
        assert "a_broken" in broken and "a_library_that_is_missing" in broken
        assert "b_misspelt" in misspelt and "'quantour_component'" in misspelt

        with pytest.raises(ValueError) as clash:
            qt.resolve("c4", qt.Constraint)
        assert "Rival from c_rival" in str(clash.value) and "C4 from" in str(clash.value)
        assert type(qt.resolve("knn", qt.Constraint)).__name__ == "Rival"
        assert isinstance(qt.resolve("knn", qt.Weighting), qt.KNearest)
        with pytest.raises(ValueError, match="no constraint named 'c5'.*c1, c2, c3, c4"):
            qt.resolve("c5", qt.Constraint)

        qt.save(qt.C4(), "part.qtr")
        assert isinstance(qt.load("part.qtr"), qt.C4)
        """,
        site,
    )
