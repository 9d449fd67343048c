"""A fitted model with all that its map needs, and its files in a run's `model/` folder."""

import io
import json
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any
from zipfile import ZIP_STORED, BadZipFile

import numpy as np

from floodprone.errors import InputError
from floodprone.factor import Factor
from floodprone.maps.applicability.domain import Domain
from floodprone.maps.saved.surfaces import SavedSurfaces
from floodprone.models.predictor import require
from floodprone.store.blobs import Stored
from floodprone.tasks.stored_types import build

if TYPE_CHECKING:
    from floodprone.training.fitted import FittedModel

FORMAT = 1


@dataclass(frozen=True)
class SavedModel:
    """`committee` holds the outer folds' models, and `typical` (rows, factors) stands for the map.

    `cell_m` is the cell size that the model learnt at. `origin` says, as plain data, which floods
    it learnt from and how it scored there. `calibration` is empty unless dry land was observed.
    `meanings` says what size of flood each class stands for, if they are such classes.
    `unrecorded` holds quantiles of the map's scores, and of those that it would have without its record.
    """

    name: str
    model: "Stored[FittedModel]"
    committee: "list[Stored[FittedModel]]"
    domain: Domain
    typical: Any
    factors: list[Factor]
    breaks: list[float]
    cell_m: float | None
    origin: dict[str, Any]
    calibration: list[list[float]] = field(default_factory=list)
    meanings: list[str] | None = None
    surfaces: SavedSurfaces | None = None
    unrecorded: list[list[float]] | None = None


def model_files(saved: SavedModel) -> dict[str, bytes]:
    """JSON and arrays, keyed by their paths below `model/`."""
    domain = {part.name: getattr(saved.domain, part.name) for part in fields(Domain)}
    arrays = {name: value for name, value in domain.items() if isinstance(value, np.ndarray)}
    index = {
        "format": FORMAT,
        "name": saved.name,
        "factors": [asdict(factor) for factor in saved.factors],
        "breaks": saved.breaks,
        "cell_m": saved.cell_m,
        "origin": saved.origin,
        "calibration": saved.calibration,
        "meanings": saved.meanings,
        "unrecorded": saved.unrecorded,
        "folds": len(saved.committee),
        "domain": {name: value for name, value in domain.items() if name not in arrays},
    }
    files = {"domain.npz": _packed(arrays | {"typical": saved.typical})}
    if saved.surfaces:
        index["surfaces"], surfaces = saved.surfaces.packed()
        files["surfaces.npz"] = _packed(surfaces)
    files["model.json"] = json.dumps(index, indent=1).encode()
    for folder, model in zip(_folders(len(saved.committee)), [saved.model, *saved.committee], strict=True):
        files |= {folder + name: data for name, data in model.get().to_files().items()}
    return files


def _packed(arrays: dict[str, Any]) -> bytes:
    np.savez(packed := io.BytesIO(), allow_pickle=False, **arrays)
    return packed.getvalue()


def _unpacked(data: bytes) -> dict[str, Any]:
    with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
        # Uncompressed arrays can take no more memory than their file does.
        entries = archive.zip.infolist() if archive.zip else []
        require(all(entry.compress_type == ZIP_STORED for entry in entries), "its arrays are compressed")
        return dict(archive)


def read_model(files: dict[str, bytes], source: str) -> SavedModel:
    """The inverse of `model_files`. `source` names the folder in messages."""
    from floodprone.training.fitted import FittedModel

    def fitted(folder: str) -> "Stored[FittedModel]":
        own = {name.removeprefix(folder): data for name, data in files.items() if name.startswith(folder)}
        return Stored(FittedModel.from_files(own, f"{source}/{folder}"))

    try:
        index = json.loads(files["model.json"])
        if index["format"] > FORMAT:
            raise InputError(
                f"{source}: saved by a newer floodprone (format {index['format']}). Upgrade to use it."
            )
        arrays = _unpacked(files["domain.npz"])
        model, *committee = map(fitted, _folders(index["folds"]))
        typical, factors = arrays.pop("typical"), [build(Factor, factor) for factor in index["factors"]]
        domain = build(Domain, arrays | index["domain"])
        surfaces = index.get("surfaces")
        return SavedModel(
            index["name"],
            model,
            committee,
            domain,
            typical,
            factors,
            index["breaks"],
            index["cell_m"],
            index["origin"],
            index["calibration"],
            index.get("meanings"),
            surfaces and SavedSurfaces.unpacked(surfaces, _unpacked(files["surfaces.npz"])),
            index.get("unrecorded"),
        )
    except (KeyError, TypeError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(
            f"{source}: the saved model is incomplete or damaged ({error}). "
            "Restore the folder, or make it again with `floodprone run`."
        ) from None


def _folders(folds: int) -> list[str]:
    return ["final/", *(f"fold-{number + 1}/" for number in range(folds))]
