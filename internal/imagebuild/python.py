"""Prints, as JSON, where this Python and the packages of a requirements file are."""

import sys

# The working folder is the pipeline's, whose modules must not stand in for those below.
sys.path = [folder for folder in sys.path if folder]

import importlib.util
import json
import os
import re
import sysconfig
from importlib import metadata


def named(lines):
    """Yields each requirement's name, and whether it applies only on some systems."""
    for line in lines:
        name = re.match(r"\s*([A-Za-z0-9][\w.-]*)", line)
        if name and not re.search(r"\bextra\s*==", line):
            yield name.group(1), ";" in line


def modules(package):
    listed = (package.read_text("top_level.txt") or "").split()
    tops = {file.parts[0].split(".")[0] for file in package.files or [] if file.suffix in (".py", ".so")}
    return [name for name in listed or tops if name.isidentifier() and name != "__pycache__"]


pending, seen, packages = [], set(), set()
if os.path.exists(sys.argv[1]):
    with open(sys.argv[1], encoding="utf-8-sig") as file:
        pending = list(named(file))
while pending:
    name, conditional = pending.pop()
    if name in seen:
        continue
    try:
        package = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        if conditional:
            continue
        sys.exit(f"{sys.executable} lacks the package {name}")
    seen.add(name)
    pending += named(package.requires or [])
    for spec in filter(None, map(importlib.util.find_spec, modules(package))):
        packages.update(spec.submodule_search_locations or [spec.origin])
    # Some packages look up their own version.
    packages.update(str(package.locate_file(file.parts[0])) for file in package.files or [] if file.parts[0].endswith(".dist-info"))

base = {"platbase": sys.base_exec_prefix, "base": sys.base_prefix}
json.dump(
    {
        "executable": getattr(sys, "_base_executable", sys.executable),
        "standard": sorted({os.path.realpath(sysconfig.get_path(name, vars=base)) for name in ("stdlib", "platstdlib")}),
        "packages": sorted(path for path in packages if path and os.path.isabs(path)),
    },
    sys.stdout,
)
