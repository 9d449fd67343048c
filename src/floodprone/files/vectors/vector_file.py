"""What a vector file holds, as it holds it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from floodprone.compute.arrays import Array
from floodprone.errors import InputError
from floodprone.files import limits
from floodprone.files.formats import Staged
from floodprone.files.tables.columns import as_text, plain
from floodprone.files.tables.packing import BLOCK_ROWS, join, pack
from floodprone.notes import Note

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class VectorFile:
    """`geometries` has None where a feature has none, or is bare points. `crs` is any text that names one."""

    geometries: Array
    attributes: "DataFrame"
    crs: str | None
    layer: str = ""
    notes: list[Note] = field(default_factory=list)


def choose_layer(file: Staged, names: list[str]) -> str:
    found = [name for name in names if file.layer is None or plain(name) == plain(file.layer)]
    if len(found) == 1:
        return found[0]
    if not names:
        raise InputError(
            f"{file.name}: it has no vector layer. If it holds a raster, export that as a GeoTIFF."
        )
    cause = f"none is '{file.layer}'" if file.layer else "nothing says which to read"
    raise InputError(
        f"{file.name}: its layers are {', '.join(names[:60])}, and {cause}. Choose one with `layer: NAME`."
    )


class Records:
    """Gathers features' attributes into a table, with a column for every name that any of them has."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._waiting: list[dict[str, Any]] = []
        self._blocks: list[DataFrame] = []
        self._names: dict[str, None] = {}

    def add(self, record: dict[str, Any]) -> None:
        self._waiting.append(record)
        # Half is kept back, so that the last block is long too.
        if len(self._waiting) == 2 * BLOCK_ROWS:
            self._pack(self._waiting[:BLOCK_ROWS])
            del self._waiting[:BLOCK_ROWS]

    def table(self) -> "DataFrame":
        self._pack(self._waiting)
        return join(self._blocks, ".")

    def _pack(self, records: list[dict[str, Any]]) -> None:
        self._names |= dict.fromkeys(name for record in records for name in record)
        count = len(self._names) * (len(self._blocks) * BLOCK_ROWS + len(records))
        limits.require_at_most(self._name, count, limits.MAX_TABLE_CELLS, "or more values", "Split it.")
        columns = {name: [as_text(record.get(name)) for record in records] for name in self._names}
        self._blocks.append(pack(columns, range(len(records)), "."))
