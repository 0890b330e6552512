"""Print each requirement of pyproject.toml at the lowest version that it allows."""

import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [group for name, group in project["optional-dependencies"].items() if name != "dev"]
    for group in project["dependencies"], *extras:
        print("\n".join(group).replace(">=", "=="))
    # The tests' own tool: scikit-learn 1.8 cannot pick the columns of a later one.
    print("polars<2")
