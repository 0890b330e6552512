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


@pytest.mark.parametrize("watched", [True, False])
def test_compiling_is_announced_once_in_a_terminal(watched, monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    screen.isatty = lambda: watched
    # A function without a file cannot be cached, so it is compiled in every run.
    double = qt.compiled(eval("lambda x: 2 * x"))
    assert (double(1), double(2)) == (2, 4)
    assert screen.getvalue().count("Compiling") == watched
