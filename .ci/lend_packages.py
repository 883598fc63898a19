"""Link into a folder the installed packages that bootstrap.py would install without torch, and no others.

That makes a light environment in a second, and it shows up a dependency that only torch happens to bring.
"""

import importlib.metadata
import runpy
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

root, target = Path(__file__).parents[1], Path(sys.argv[1])
bootstrap = runpy.run_path(str(root / "bootstrap.py"))
declared = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
waiting = [(Requirement(text), "") for text in bootstrap["light"](declared)]
lent: dict[str, int] = {}
seen = set()
while waiting:
    requirement, extra = waiting.pop()
    if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
        continue
    package = importlib.metadata.distribution(requirement.name)
    for wanted in {"", *requirement.extras}:
        if (package.name, wanted) not in seen:
            seen.add((package.name, wanted))
            waiting += [(Requirement(text), wanted) for text in package.requires or ()]
    if package.name not in lent:
        files = {file: Path(str(file.locate())) for file in package.files or () if file.parts[0] != ".."}
        lent[package.name] = sum(path.stat().st_size for path in files.values() if path.exists())
        for top in {file.parts[0] for file in files} - {"__pycache__"}:
            if not (target / top).exists():
                (target / top).symlink_to(str(package.locate_file(top)))
if heavy := lent.keys() & bootstrap["HEAVY"]:
    sys.exit(f"A light dependency brings {', '.join(heavy)}.")
print(f"{len(lent)} packages, {sum(lent.values()) / 1e6:,.0f} MB")
