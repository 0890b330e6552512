"""Every example in the README and the manual runs, and the manual builds."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import quantour as qt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(python|sh|bash|shell|console)\b.*?\n(.*?)^\1```", re.M | re.S)
# Other commands install, test or benchmark the project.
COMMAND = re.compile(r'^(?:\$ )?((?:quantour|python -c) (?:"[^"]*"|\\\n|.)*)', re.M)


def words(command):
    """Split a command as a Unix shell would, so that none is needed."""
    return shlex.split(command.replace("\\\n", " "), comments=True)


def steps(page):
    """Yield a line of Python for each block or command; tracebacks give the page's own lines."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        code = textwrap.dedent(block[3])
        if block[2] != "python":
            for command in COMMAND.findall(code):
                yield f"__import__('subprocess').run({words(command)!r}, check=True)"
        elif not code.startswith("--8<--"):  # An included file has tests of its own.
            padded = "\n" * text.count("\n", 0, block.start(3)) + code
            yield f"exec(compile({padded!r}, {str(page)!r}, 'exec'))"


def run(*arguments, cwd):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "MPLBACKEND": "Agg"}
    return subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True
    )


def run_page(page, folder):
    (folder / "page.py").write_text("\n".join(steps(page)), encoding="utf-8")
    return run("page.py", cwd=folder)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(steps(page))], ids=lambda p: str(p.relative_to(ROOT))
)
def test_the_examples_run(page, tmp_path):
    result = run_page(page, tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("block", "complaint"),
    [("python\n1 / x", 'page.md", line 6'), ("sh\nquantour \\\n  --nonsense", "--nonsense")],
)
def test_a_broken_example_is_noticed(block, complaint, tmp_path):
    (tmp_path / "page.md").write_text(f"```python\nx = 0\n```\n\n```{block}\n```\n")
    result = run_page(tmp_path / "page.md", tmp_path)
    assert result.returncode and complaint in result.stderr


def test_the_reference_has_every_public_name():
    reference = "".join(p.read_text(encoding="utf-8") for p in ROOT.glob("docs/*reference.md"))
    assert [name for name in qt.__all__ if not re.search(rf"[.`]{name}\b", reference)] == []


def test_the_manual_builds(tmp_path):
    result = run("-m", "mkdocs", "build", "--strict", "--site-dir", str(tmp_path), cwd=ROOT)
    assert result.returncode == 0, result.stderr
