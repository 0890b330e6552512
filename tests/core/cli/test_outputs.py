import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import quantour as qt
from quantour.cli import main

FIT = "fit p.csv --y length,depth --method box --no-calibrate"
posix = pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd and signals")


def test_a_file_is_replaced_only_by_its_own_kind(run, refusal, penguins):
    penguins.to_csv("other.csv")
    penguins.to_excel("other.xlsx")
    Path("notes.txt").write_text("notes")
    Path("empty").touch()
    for _ in range(2):
        for name in "m.qtr", "model.csv", "model.png", "empty":
            run(f"{FIT} -o {name}")
        for name in "out", "out.xlsx":
            run(f"predict m.qtr p.csv -o {name}")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for name in "other.csv", "other.xlsx", "notes.txt", "out":
        assert "with a model" in refusal(f"{FIT} -o {name}")
    for name in "model.csv", "empty", "notes.txt":
        assert "with a table" in refusal(f"predict m.qtr p.csv -o {name}")
    assert "replace a model" in refusal("plot m.qtr -o model.png")
    assert "replace a model" in refusal("compare p.csv --y length -o model.csv")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@posix
def test_a_file_that_is_open_for_appending_is_added_to(run):
    run(f"{FIT} -o m.qtr")
    Path("log").write_text("earlier\n")
    with Path("log").open("ab") as log:
        Path("link").symlink_to(f"/dev/fd/{log.fileno()}")
        run("predict m.qtr -o link")
        run(f"{FIT} -o /dev/fd/{log.fileno()}")
    table = run("predict m.qtr").out.encode()
    assert Path("log").read_bytes() == b"earlier\n" + table + Path("m.qtr").read_bytes()


@posix
def test_a_model_on_standard_output_is_not_mixed_with_the_report(penguins, capfdbinary):
    assert main([*FIT.split(), "-o", "/dev/stdout"]) == 0
    out, err = capfdbinary.readouterr()
    Path("m.qtr").write_bytes(out)
    assert qt.load("m.qtr").names_ == ("length", "depth") and b"Regions for" not in out
    assert b"Regions for" in err


@posix
def test_sigterm_leaves_nothing_behind(run, tmp_path):
    run(f"{FIT} -o m.qtr")
    code = """if True:
        import signal, sys
        from quantour.cli import main, predicting
        from quantour.files import table
        table.CHUNK_CELLS, answer = 500, predicting.answer_what_can_be
        predicting.answer_what_can_be = lambda model, rows, *rest: (
            signal.raise_signal(signal.SIGTERM) if rows.index[0] > 2 else answer(model, rows, *rest)
        )
        sys.exit(main("predict m.qtr p.csv -o out.xlsx".split()))
    """
    Path("out.xlsx").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert done.returncode == 128 + signal.SIGTERM
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit g.csv --y μήκος --method box", b"Regions for \\u03bc"),
        ("compare g.csv --y μήκος --methods box --splits 2", b"box"),
        ("predict m.qtr g.csv", "μήκος".encode()),
        ("fit --help", b"--date-format"),
    ],
)
def test_a_console_without_greek(line, words, run, penguins, monkeypatch):
    run(f"{FIT} -o m.qtr")
    penguins.assign(μήκος=penguins["length"]).to_csv("g.csv")
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    assert main(line.split()) == 0 and words in console.buffer.getvalue()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "line",
    [f"{FIT} -o a.qtr", "predict m.qtr -o a.csv", "predict m.qtr -o a.xlsx", "plot m.qtr -o a.png"],
)
def test_a_full_disk_names_the_file(line, run, refusal):
    run(f"{FIT} -o m.qtr")
    Path(name := line.split()[-1]).symlink_to("/dev/full")
    assert f"{name}: No space left" in refusal(line)


def test_too_many_rows_for_a_sheet_are_refused_before_any_is_answered(run, refusal, monkeypatch):
    run(f"{FIT} -o m.qtr")
    monkeypatch.setattr("quantour.files.table.CHUNK_CELLS", 500)
    monkeypatch.setattr("quantour.files.spreadsheet.MAX_ROWS", 334)
    run("predict m.qtr p.csv -o a.xlsx")
    monkeypatch.setattr("quantour.files.spreadsheet.MAX_ROWS", 333)
    monkeypatch.delattr("quantour.cli.predicting.answer_what_can_be")
    assert "A sheet ends at 333" in refusal("predict m.qtr p.csv -o a.xlsx")
