import shlex
from types import SimpleNamespace

import pytest

import quantour as qt
from quantour.cli import main


@pytest.fixture
def penguins(tmp_path, monkeypatch):
    """The table, which is also p.csv in the working folder, with short names."""
    monkeypatch.chdir(tmp_path)
    names = {"bill_length_mm": "length", "bill_depth_mm": "depth", "body_mass_g": "mass"}
    table = qt.datasets.penguins().rename(columns=names)
    table.to_csv("p.csv", index=False)
    return table


@pytest.fixture
def run(penguins, capsys):
    def run(line):
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert status == 0, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def refusal(penguins, capsys):
    def refusal(line):
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert status != 0 and out == "" and err.startswith("Error: ") and err.count("\n") == 1
        return err

    return refusal
