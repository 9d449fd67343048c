"""The map on a sheet, with its graticule, scale bar and north arrow. Page units are millimetres."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.patches import Polygon, Rectangle
from matplotlib.patheffects import Normal, Stroke

from floodprone.compute.arrays import Array, FloatArray
from floodprone.exports.lettering import Lettering
from floodprone.exports.sheet_content import Content
from floodprone.exports.words import Words
from floodprone.geo.crs import WGS84, is_local, near_longitude, transform
from floodprone.geo.grid import Grid
from floodprone.maps.styles import FLOODED_COLOUR, UNTRUSTED_COLOUR, rgba_of
from floodprone.report.graticule import degrees_text, round_length

INK, BLANK_COLOUR = "#1c2530", "#dfe2e5"
MOST_NAMED_ZONES = 60
_MESH = 65
_ARC_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18000, 36000, 108000)


@dataclass(frozen=True)
class Box:
    """`top` is measured down from the top of the page."""

    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height


def scale_to_fit(grid: Grid, box: Box) -> float:
    """The denominator of the largest round scale at which the grid fits, as at its middle row."""
    width_m, height_m = (sizes[grid.height // 2] for sizes in grid.cell_size_m())
    least = 1000 * max(grid.width * width_m / box.width, grid.height * height_m / box.height)
    power = 10 ** math.floor(math.log10(least))
    step = power / (10 if least < 3 * power else 2)
    return float(math.ceil(least / step) * step)


class MapFrame:
    def __init__(self, page: Any, box: Box, content: Content, lettering: Lettering, words: Words) -> None:
        self.page, self.box, self.content, self.lettering, self.words = page, box, content, lettering, words
        self.grid = grid = content.grid
        self.scale = scale_to_fit(grid, box)
        cell_mm = [1000 * sizes[grid.height // 2] / self.scale for sizes in grid.cell_size_m()]
        self._per_unit = np.array([cell_mm[0] / grid.x_step, -cell_mm[1] / grid.y_step])
        self._middle = np.reshape(grid.bounds, (2, 2)).mean(axis=0)
        self._centre = np.array([box.left + box.width / 2, box.top + box.height / 2])
        self._clip = Rectangle((box.left, box.top), box.width, box.height, transform=page.transData)

    def _write(self, x: float, y: float, text: str, size: float, bold: bool = False, **style: Any) -> None:
        self.lettering.write(self.page, x, y, text, size, bold, **({"color": INK} | style))

    def _on_page(self, points: Array) -> FloatArray:
        return np.asarray((points - self._middle) * self._per_unit + self._centre)

    def _coordinates(self, x_mm: Array, y_mm: Array) -> tuple[FloatArray, FloatArray]:
        """Longitudes and latitudes of places on the page, or the map's own x and y if it has no CRS."""
        x, y = ((np.stack([x_mm, y_mm], -1) - self._centre) / self._per_unit + self._middle).T
        if is_local(self.grid.crs):
            return x.T, y.T
        longitudes, latitudes = transform(x.T, y.T, self.grid.crs, WGS84)
        return near_longitude(longitudes, float(longitudes.flat[longitudes.size // 2])), latitudes

    def draw(self) -> None:
        box = self.box
        outline = (box.left, box.top), box.width, box.height
        self.page.add_patch(Rectangle(*outline, color=BLANK_COLOUR, lw=0, zorder=0))
        self._rasters()
        self._graticule()
        self._zones()
        self.page.add_patch(Rectangle(*outline, fill=False, ec=INK, lw=0.8, zorder=6))
        self._north_arrow()
        self._scale_bar()

    def _rasters(self) -> None:
        content, grid = self.content, self.grid
        (left, bottom), (right, top) = self._on_page(np.reshape(grid.bounds, (2, 2)))
        # Readers smooth a small image, which would blend the colours of classes.
        zoom = max(1400 // max(grid.shape), 1)
        colours = content.colours.repeat(zoom, 0).repeat(zoom, 1)
        colours[colours[..., 3] == 0] = rgba_of(BLANK_COLOUR)
        dot = max(round(0.2 * colours.shape[1] / (right - left)), 1)
        if content.untrusted is not None:
            rows, columns = np.nonzero(content.untrusted.repeat(zoom, 0).repeat(zoom, 1))
            striped = (rows + columns) % (5 * dot) < 1.5 * dot
            colours[rows[striped], columns[striped]] = rgba_of(UNTRUSTED_COLOUR)
        if content.flooded is not None:
            from scipy.ndimage import binary_dilation

            flooded = content.flooded.repeat(zoom, 0).repeat(zoom, 1)
            colours[binary_dilation(flooded, iterations=dot) & ~flooded] = rgba_of(FLOODED_COLOUR)
        self.page.imshow(
            colours[..., :3], extent=(left, right, bottom, top), interpolation="none", aspect="auto", zorder=1
        )

    def _graticule(self) -> None:
        box, local = self.box, is_local(self.grid.crs)
        x, y = np.meshgrid(np.linspace(box.left, box.right, _MESH), np.linspace(box.top, box.bottom, _MESH))
        for axis, values in enumerate(self._coordinates(x, y)):
            known = np.ma.masked_invalid(values)
            least = np.ptp(known) * 28 / (box.height if axis else box.width)
            if local:
                step = round_length(2.5 * least)
            else:
                step = next((s for s in _ARC_SECONDS if s >= 3600 * least), _ARC_SECONDS[-1]) / 3600
            levels = np.arange(math.ceil(known.min() / step), math.floor(known.max() / step) + 1) * step
            lines = self.page.contour(
                x, y, known, levels, colors=INK, linewidths=0.25, linestyles="-", alpha=0.45, zorder=2
            )
            for level, segments in zip(levels, lines.allsegs, strict=True):
                text = f"{level:.10g}" if local else self._angle(level, step, axis)
                for across, down in (end for segment in segments if len(segment) for end in segment[[0, -1]]):
                    if axis and abs(across - box.left) < 0.01 and box.top + 6 < down < box.bottom - 6:
                        self._write(across - 1, down, text, 6.5, ha="right", va="center", rotation=90)
                    elif not axis and abs(down - box.top) < 0.01 and box.left + 6 < across < box.right - 6:
                        self._write(across, down - 1, text, 6.5, ha="center", va="bottom")

    def _angle(self, value: float, step: float, axis: int) -> str:
        value = (value + 180) % 360 - 180
        north, east, south, west = self.words.compass
        positive, negative = (north, south) if axis else (east, west)
        return f"{degrees_text(value, step)} {negative if value < 0 else positive}"

    def _zones(self) -> None:
        box, names = self.box, list(self.content.zones)
        frame = shapely.box(box.left, box.top, box.right, box.bottom)
        outlines = shapely.transform(np.array(list(self.content.zones.values()), object), self._on_page)
        rings = shapely.get_parts(shapely.simplify(shapely.boundary(outlines), 0.05))
        borders = LineCollection([shapely.get_coordinates(ring) for ring in rings], colors=INK, zorder=3)
        borders.set_linewidth(0.6 if len(names) <= MOST_NAMED_ZONES else 0.25)
        self.page.add_collection(borders, autolim=False).set_clip_path(self._clip)
        taken = shapely.Polygon()
        for name, outline in zip(names[:MOST_NAMED_ZONES], outlines, strict=False):
            inside = shapely.intersection(shapely.make_valid(outline), frame)
            if not inside.area:
                continue
            x, y = shapely.maximum_inscribed_circle(shapely.buffer(inside, 0), 0.5).coords[0]
            lines = self.lettering.wrap(name.replace("\n", " "), 32, 7)
            half_width = max(self.lettering.width(line, 7) for line in lines) / 2 + 0.5
            room = shapely.box(x - half_width, y - 1.6 * len(lines), x + half_width, y + 1.6 * len(lines))
            if room.intersects(taken) or not frame.contains(room):
                continue
            taken |= room
            # A stroked label is drawn as outlines, so the text itself is written over its halo.
            halo = [Stroke(linewidth=2, foreground="white"), Normal()]
            text = "\n".join(lines)
            self._write(x, y, text, 7, ha="center", va="center", zorder=4, path_effects=halo, color="white")
            self._write(x, y, text, 7, ha="center", va="center", zorder=4)

    def _north_arrow(self) -> None:
        """It points to true north, which on a projected grid is not quite up."""
        x, y = self.box.right - 6, self.box.bottom + 9
        angle = 0.0
        if not is_local(self.grid.crs):
            latitudes = self._coordinates(
                self._centre[0] + np.array([0, 1, 0]), self._centre[1] - np.array([0, 0, 1])
            )[1]
            angle = math.atan2(latitudes[1] - latitudes[0], latitudes[2] - latitudes[0])
        turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        for side, colour in ((-2, INK), (2, "white")):
            half = np.array([(0, -3.5), (side, 3.5), (0, 1.8)]) @ turn + (x, y)
            self.page.add_patch(Polygon(half, fc=colour, ec=INK, lw=0.5, joinstyle="round"))
        self._write(x, y - 4, self.words.compass[0], 7.5, True, ha="center", va="bottom")

    def _scale_bar(self) -> None:
        words, left, top = self.words, self.box.left, self.box.bottom + 7.5
        metres = round_length(70 * self.scale / 1000)
        unit, per = (words.km, 1000) if metres >= 1000 else (words.m, 1)
        length, parts = 1000 * metres / self.scale, 5 if f"{metres:e}"[0] == "5" else 4
        for part in range(parts):
            corner = left + length * part / parts, top
            self.page.add_patch(
                Rectangle(corner, length / parts, 1.5, fc="white" if part % 2 else INK, ec=INK, lw=0.5)
            )
        for part in range(0, parts + 1, 1 if parts == 5 else 2):
            text = f"{metres / per * part / parts:g}".replace(".", words.decimal)
            self._write(left + length * part / parts, top - 1, text, 7, ha="center")
        self._write(left + length + 2, top + 1.5, unit, 7)
        ratio = f"1 : {self.scale:,.0f}".replace(",", "\u202f")
        self._write(left + length + 8 + self.lettering.width(unit, 7), top + 1.5, ratio, 7)
