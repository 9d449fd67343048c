"""Data and a recipe to try: a simulated flood on a real landscape, and a real flood."""

import os
from pathlib import Path

import numpy as np

from floodprone.compute.arrays import Array
from floodprone.errors import FloodproneError, InputError, unknown_name
from floodprone.files.writing import raster_blob
from floodprone.geo.grid import Grid
from floodprone.geo.raster import Raster
from floodprone.local.folder import check_folder, write_files
from floodprone.store.blobs import Blob

YORK_URL = (
    "https://raw.githubusercontent.com/Tom-Brouwer/TwitterFloodMapping/"
    "d96bb1f5480dccb80ab3802e08ff530ce1fa5f9b/Data/"
)
YORK_FILES = {
    "dem.tif": ("20mDTM.tif", "adc457ad7d3f24cd356be14c69692d4d1d5b9ed79b69b0c3f17a33ec639012dd"),
    "floods.tif": (
        "york_validation_buffer.tif",
        "abfeb4b098f6738da54d3471d75c2acfe36a916a3ed61135e7b9d9c295054f22",
    ),
}


def simulate_flood(heights: Array, seed: int = 0) -> Array:
    """uint8, 1 where water covers the valley floors: deeper on lower ground, and uneven as storms are."""
    from scipy.ndimage import gaussian_filter, minimum_filter

    floor = gaussian_filter(minimum_filter(heights, 15), 3)
    storm = gaussian_filter(np.random.default_rng(seed).normal(size=heights.shape), 12)
    lowness = (floor.max() - floor) / np.ptp(floor)
    return (heights < floor + 16 * lowness**2 * np.exp(0.3 * storm / storm.std())).astype(np.uint8)


def _demo() -> dict[str, Blob]:
    from matplotlib.cbook import get_sample_data
    from pyproj import CRS

    with np.load(str(get_sample_data("jacksboro_fault_dem.npz", asfileobj=False))) as sample:
        heights, north = sample["elevation"].astype(np.float32), max(sample["ymin"], sample["ymax"])
        corner_and_steps = map(float, (sample["xmin"], north, sample["dx"], sample["dy"]))
        grid = Grid(*heights.shape, *corner_and_steps, crs=CRS("EPSG:4326").to_wkt())  # type: ignore[misc]
    return {
        "dem.tif": raster_blob(Raster.from_array(grid, heights), "elevation"),
        "floods.tif": raster_blob(Raster.from_array(grid, simulate_flood(heights)), "simulated flood"),
    }


def _york() -> dict[str, Blob]:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    source = os.environ.get("FLOODPRONE_YORK_URL", YORK_URL).rstrip("/")

    def fetched(name: str, sha256: str) -> Blob:
        try:
            return Blob.written_by(
                lambda path: pooch.retrieve(f"{source}/{name}", sha256, path.name, path.parent)
            )
        except (OSError, ValueError) as error:
            cause = "no file came back" if isinstance(error, OSError) else "its checksum differs"
            raise FloodproneError(
                f"{source}/{name}: could not be fetched intact: {cause}. Check the network, or set "
                "FLOODPRONE_YORK_URL to a mirror. `floodprone example demo` needs no download."
            ) from None

    return {name: fetched(*pinned) for name, pinned in YORK_FILES.items()}


_EXAMPLES = {
    "demo": (
        _demo,
        "A simulated flood near Jacksboro, Tennessee",
        "The terrain is real (matplotlib's sample data). The flood is simulated: it never happened.",
    ),
    "york": (
        _york,
        "York, December 2015",
        "Terrain and flood outlines: Environment Agency, as prepared by Tom Brouwer (MIT licence).",
    ),
}


def write_example(name: str, folder: Path) -> str:
    """Write dem.tif, floods.tif and recipe.yaml, and return a sentence on where they come from."""
    if name not in _EXAMPLES:
        raise InputError(unknown_name("example", name, _EXAMPLES))
    check_folder(folder, ["dem.tif", "floods.tif", "recipe.yaml"])
    data, title, about = _EXAMPLES[name]
    recipe = f'title: {title}\ncredits: "{about}"\ndem: dem.tif\nfloods: floods.tif\n'
    write_files(data() | {"recipe.yaml": Blob.of_bytes(recipe.encode())}, folder, "example")
    return about
