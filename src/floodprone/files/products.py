"""The conventions of common products, as the keys that a user would otherwise have to state.

Each is known here by the name that its publisher gives the file.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from floodprone.notes import Note
from floodprone.recipe.inputs import Source
from floodprone.store.blobs import Input

SomeSource = TypeVar("SomeSource", bound=Source)
Role = Literal["floods", "area", "water", "imagery", "layer"]


@dataclass(frozen=True)
class Product:
    title: str
    role: Role
    file_name: str
    keys: dict[str, Any]


_JRC_TILE = r"[_-]\d+[EW]_\d+[NS]"
LANDSAT = Product(
    "Landsat Collection 2 surface reflectance",
    "imagery",
    r"(^|[\W_])SR_B[1-7]\b",
    {"scale": 2.75e-5, "offset": -0.2, "nodata": 0},
)
LANDSAT_LEVEL_1 = Product(
    "Landsat 8 or 9 at Level 1",
    "imagery",
    r"LC(0[89]_L1|8\d{13})\w+_B[1-7]\.",
    {"scale": 2e-5, "offset": -0.1, "nodata": 0},
)
PRODUCTS = (
    Product(
        "NASA's MODIS or VIIRS flood product",
        "floods",
        r"[MV]CDWD_L3",
        {"flooded": [2, 3], "dry": [0], "water": [1]},
    ),
    # From 100 to 200, a code is 100 plus the flooded percentage of a 375 m cell. FEMA maps it from 40%.
    Product(
        "NOAA's VIIRS flood product",
        "floods",
        r"VIIRS-Flood-|RIVER-FLD|WATER_(COM_)?VIIRS_Prj",
        {"flooded": [15, ">=140"], "dry": [16, 17], "water": [99], "nodata": 255},
    ),
    Product("Copernicus GFM's exclusion mask", "area", r"ENSEMBLE_EXCLAYER", {"values": [0]}),
    Product("Copernicus GFM's flood extent", "floods", r"ENSEMBLE_FLOOD_\d{8}", {"flooded": [1], "dry": [0]}),
    Product(
        "Copernicus GFM's reference water",
        "water",
        r"REFERENCE_WATER_(OUT|\d{8})",
        {"values": [1], "nodata": 255},
    ),
    Product("JRC's water occurrence", "water", f"occurrence{_JRC_TILE}", {"values": [">=80"], "nodata": 255}),
    Product("JRC's water seasonality", "water", f"seasonality{_JRC_TILE}", {"values": [12], "nodata": 255}),
    Product(
        "JRC's water transitions", "water", f"transitions{_JRC_TILE}", {"values": [1, 2, 7], "nodata": 255}
    ),
    LANDSAT,
    LANDSAT_LEVEL_1,
    Product(
        "Sentinel-2 of processing baseline 04.00 or later",
        "imagery",
        r"S2[A-D]_MSIL(1C|2A)_.*_N0[4-9]\d\d_",
        {"scale": 1e-4, "offset": -0.1, "nodata": 0},
    ),
    Product(
        "IMERG's accumulation as a GeoTIFF",
        "layer",
        r"3B-(HHR|DAY).*3IMERG.*\.(total\.accum|30min|3hr|[137]day)\.tif",
        {"scale": 0.1, "unit": "mm", "nodata": 29999},
    ),
)


def with_conventions(source: SomeSource, input: Input, role: Role) -> tuple[SomeSource, list[Note]]:
    # `layer` names the member, if the file is an archive.
    name = f"{input.main}/{source.layer or ''}"
    for product in PRODUCTS:
        if product.role == role and re.search(product.file_name, name, re.IGNORECASE):
            return as_product(source, input.name, product.title, product.keys)
    return source, []


def as_product(
    source: SomeSource, name: str, title: str, keys: dict[str, Any]
) -> tuple[SomeSource, list[Note]]:
    """The source with these keys, unless the recipe says for itself what the values mean."""
    stated = {key for key in keys if getattr(source, key) is not None}
    if stated - {"nodata"}:
        return source, []
    keys = {key: value for key, value in keys.items() if key not in stated}
    said = "; ".join(f"{key}: {value}" for key, value in keys.items())
    return source.model_copy(update=keys), [Note(name, "assumed", f"It is read as {title} ({said}).")]
