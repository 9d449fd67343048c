"""Regenerates recipe.proto and the Python under floodprone.api: `python -m protos.generate`."""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from protos.recipe_schema import recipe_proto

PROTOS = Path(__file__).resolve().parent
RECIPE = PROTOS / "floodprone" / "v1" / "recipe.proto"
API = PROTOS.parent / "src" / "floodprone" / "api"


def generated_python() -> dict[str, str]:
    """The text of each generated file, by name."""
    sources = sorted(PROTOS.rglob("*.proto"))
    with_services = [path for path in sources if re.search(r"^service ", path.read_text(), re.MULTILINE)]
    with TemporaryDirectory() as folder:
        _protoc(f"--python_out={folder}", f"--mypy_out=quiet:{folder}", *sources)
        _protoc(f"--grpc_python_out={folder}", *with_services)
        # protoc takes Python's package from the protos' folder, which is not where the code is kept.
        return {
            path.name: path.read_text().replace("from floodprone.v1 import", "from floodprone.api import")
            for path in Path(folder).rglob("*.py*")
        }


def _protoc(*arguments: object) -> None:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTOS}", *map(str, arguments)]
    subprocess.run(command, check=True, env=os.environ | {"PATH": path})


def _update(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
        print(path.relative_to(PROTOS.parent))


if __name__ == "__main__":
    _update(RECIPE, recipe_proto(RECIPE.read_text()))
    for name, text in generated_python().items():
        _update(API / name, text)
