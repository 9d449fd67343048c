"""The parts of a recipe that name the user's data."""

from floodprone.recipe.section import FileSection, Section


class Source(FileSection):
    """A file, with what the file itself may not say."""

    crs: str | None = None
    band: int | str | None = None
    layer: str | None = None
    nodata: float | None = None
    unit: str | None = None
    x: str | None = None
    y: str | None = None


class GridSettings(Section):
    cell_size: float | None = None
    crs: str | None = None


class FloodSource(Source):
    flooded: list[float | str] | None = None
    dry: list[float | str] | None = None
    observed: Source | None = None


class LayerSource(Source):
    kind: str | None = None


class SampleTable(Source):
    label: str | None = None
