"""Print each library at the lowest version that pyproject.toml allows, as constraints for pip."""

import re
import sys
import tomllib
from pathlib import Path


def lowest_version(requirement: str) -> str:
    match = re.match(r"([\w.-]+)[^;]*?[>=~]=\s*([\w.]+)", requirement)
    if match is None:
        sys.exit(f"pyproject.toml: give {requirement} a lower bound.")
    return f"{match[1]}=={match[2]}"


if __name__ == "__main__":
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    print(*map(lowest_version, settings["project"]["dependencies"]), sep="\n")
