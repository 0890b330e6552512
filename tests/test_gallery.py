"""Every script in the gallery draws the pictures that its page shows."""

import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
ARGUMENTS = {"households": ["spending.csv"], "simulation": ["1", "300"]}


@pytest.mark.parametrize("script", sorted((ROOT / "gallery").glob("*.py")), ids=lambda p: p.stem)
def test_the_script_draws_its_picture(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script), *ARGUMENTS.get(script.stem, [])])
    logs = np.random.default_rng(0).multivariate_normal([11, 8, 9, 8], 0.1 + 0.1 * np.eye(4), 400)
    pd.DataFrame(np.exp(logs), columns=["inc.a", "food", "house", "utili"]).to_csv("spending.csv")
    plt.switch_backend("Agg")
    runpy.run_path(str(script))
    plt.close("all")
    page = (ROOT / "docs/gallery.md").read_text(encoding="utf-8")
    pictures = list(tmp_path.glob("*.png"))
    assert pictures
    for picture in pictures:
        assert f"images/{picture.name}" in page and plt.imread(picture).std() > 0.05
