import io
import sys

import pytest

import quantour as qt


@pytest.mark.parametrize(("watched", "patience"), [(True, 0), (False, 0), (True, 1e6)])
def test_only_the_outermost_long_work_gets_a_bar_in_a_terminal(watched, patience, monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    monkeypatch.setattr("quantour.runtime.progress.PATIENCE", patience)
    screen.isatty = lambda: watched
    with qt.progress("Outer", 2) as advance, qt.progress("Inner", 2) as inner:
        advance(1)
        inner(1)
    assert ("Outer" in screen.getvalue()) == (watched and not patience)
    assert "Inner" not in screen.getvalue()
