"""A map sheet for print: title, logo, map, legend, verdict and sources. Page units are millimetres."""

import threading
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from floodprone.compute.arrays import Array
from floodprone.errors import InputError
from floodprone.exports.lettering import LINE_SPACING, MM_PER_POINT, Lettering, font_families, right_to_left
from floodprone.exports.map_frame import BLANK_COLOUR, INK, MOST_NAMED_ZONES, Box, MapFrame, scale_to_fit
from floodprone.exports.sheet_content import Content, Key
from floodprone.exports.words import Words
from floodprone.geo.crs import crs_name
from floodprone.maps.styles import FLOODED_COLOUR, UNTRUSTED_COLOUR

PAPERS = {"A4": (210.0, 297.0), "A3": (297.0, 420.0)}
MARGIN = 12.0
_GREY = "#5a6470"
_LOGO_SIZE = 48.0, 18.0
_GAP, _GRATICULE_ROOM, _SCALE_ROOM, _FOOTER_ROOM = 8.0, 4.0, 14.0, 5.0
# The text beside the map is set in the first of these sizes at which it fits.
_TEXT_SIZES = (9.0, 8.5, 8.0, 7.5, 7.0)
_SWATCHES: dict[str, dict[str, Any]] = {
    "outline": {"fc": "white", "ec": FLOODED_COLOUR, "lw": 1.0},
    "hatch": {"fc": "white", "ec": _GREY, "lw": 0.3, "hatch": "//////", "hatchcolor": UNTRUSTED_COLOUR},
    "border": {"fc": INK, "lw": 0},
    "blank": {"fc": BLANK_COLOUR, "ec": _GREY, "lw": 0.3},
}
_STYLE = {"font.size": 8.5, "text.parse_math": False, "pdf.fonttype": 42, "hatch.linewidth": 0.6}
# Matplotlib's settings are global, and exports may run in threads.
_drawing = threading.Lock()


def write_sheet(
    content: Content,
    path: Path,
    words: Words,
    paper: str = "A4",
    logo: Path | None = None,
    fonts: Sequence[Path] = (),
) -> None:
    """As PDF or PNG, by the suffix. The page is upright or on its side, whichever shows the map larger."""
    picture = _read_logo(logo) if logo else None
    texts = [content.title, content.subtitle, content.legend, *list(content.zones)[:MOST_NAMED_ZONES]]
    texts += [key.text + key.note + key.meaning for key in content.keys]
    texts += [heading + text for heading, text in content.sections]
    texts += [*words.compass, words.km, words.m, *(content.ramp.legend if content.ramp else ())]
    with _drawing, matplotlib.style.context(["default", _STYLE]):
        # `font_families` refuses any visible character that no font has.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        lettering = Lettering(font_families([*texts, crs_name(content.grid.crs)], fonts))
        sheets = [_Sheet(*size, content, lettering, picture) for size in (PAPERS[paper], PAPERS[paper][::-1])]
        fitting = [sheet for sheet in sheets if sheet.lay_out()]
        if not fitting:
            raise InputError(
                f"words: the sheet's text does not fit on {paper}. Shorten it, or use --paper A3."
            )
        sheet = min(fitting, key=lambda sheet: scale_to_fit(content.grid, sheet.frame))
        figure = sheet.draw(
            words, f"{crs_name(content.grid.crs)}  ·  {paper}  ·  floodprone {version('floodprone')}"
        )
        about = {"Title": content.title} | ({"CreationDate": None} if path.suffix.lower() == ".pdf" else {})
        figure.savefig(path, dpi=200, metadata=about)


def _read_logo(path: Path) -> Array:
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"]) as image:
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "is not a picture that can be read"
        raise InputError(f"{path}: {cause}. Give --logo a PNG or JPEG file.") from None
    upright.thumbnail((1200, 1200))
    return np.asarray(upright)


class _Column:
    """Text that flows down from `y`. With no `page`, it is only measured."""

    def __init__(
        self, page: Any, lettering: Lettering, left: float, y: float, width: float, size: float
    ) -> None:
        self.page, self.lettering = page, lettering
        self.left, self.y, self.width, self.size = left, y, width, size

    def text(
        self,
        text: str,
        size: float,
        bold: bool = False,
        colour: str = INK,
        insets: tuple[float, float] = (0, 0),
        side: str | None = None,
    ) -> None:
        left, right = self.left + insets[0], self.left + self.width - insets[1]
        for paragraph in filter(str.strip, text.splitlines()):
            own_side = side or ("right" if right_to_left(paragraph) else "left")
            x = right if own_side == "right" else left
            for line in self.lettering.wrap(paragraph, right - left, size, bold):
                if self.page:
                    y = self.y + size * MM_PER_POINT
                    self.lettering.write(self.page, x, y, line, size, bold, ha=own_side, color=colour)
                self.y += size * MM_PER_POINT * LINE_SPACING
            self.y += 1.2

    def section(self, heading: str, text: str) -> None:
        if text.strip():
            self.text(heading, self.size + 1, bold=True)
            self.text(text, self.size)
            self.y += 4

    def legend(self, content: Content) -> None:
        self.text(content.legend, self.size + 1, bold=True, side="left")
        self.y += 0.8
        if content.ramp:
            if self.page:
                extent = self.left, self.left + self.width, self.y + 4, self.y
                self.page.imshow(
                    content.ramp.steps(128)[None], extent=extent, aspect="auto", interpolation="none"
                )
            top = self.y = self.y + 4.6
            self.text(content.ramp.legend[0], self.size - 0.5, insets=(0, self.width / 2), side="left")
            bottom, self.y = self.y, top
            self.text(content.ramp.legend[1], self.size - 0.5, insets=(self.width / 2, 0), side="right")
            self.y = max(self.y, bottom) + 1.5
        note_width = max(
            self.lettering.width(key.note, self.size) + 2 if key.note else 0 for key in content.keys
        )
        for key in content.keys:
            self._key(key, note_width if key.note else 0)
        self.y += 4

    def _key(self, key: Key, note_width: float) -> None:
        height, top = self.size * MM_PER_POINT * 1.25, self.y
        self.text(key.text, self.size, insets=(9.5, note_width), side="left")
        if self.page:
            style = _SWATCHES.get(key.kind) or {"fc": key.colour, "ec": _GREY, "lw": 0.3}
            drawn = 0.25 if key.kind == "border" else height
            self.page.add_patch(Rectangle((self.left, top + 0.1 + (height - drawn) / 2), 7, drawn, **style))
            baseline = top + self.size * MM_PER_POINT
            self.lettering.write(
                self.page, self.left + self.width, baseline, key.note, self.size, ha="right", color=_GREY
            )
        if key.meaning:
            self.y -= 1.5
            self.text(key.meaning, self.size - 2, colour=_GREY, insets=(9.5, 0), side="left")
        self.y = max(self.y, top + height + 1.2)


class _Sheet:
    def __init__(
        self, width: float, height: float, content: Content, lettering: Lettering, logo: Array | None
    ) -> None:
        self.width, self.height = width, height
        self.content, self.lettering, self.logo = content, lettering, logo
        self.size, self.frame = _TEXT_SIZES[0], Box(0, 0, width, height)

    def _header(self, page: Any) -> float:
        """Returns where it ends."""
        room, bottom = self.width - 2 * MARGIN, MARGIN
        if self.logo is not None:
            rows, columns = self.logo.shape[:2]
            per_pixel = min(_LOGO_SIZE[0] / columns, _LOGO_SIZE[1] / rows)
            room, bottom = room - columns * per_pixel - _GAP, MARGIN + rows * per_pixel + 1.2
            if page:
                extent = MARGIN + room + _GAP, self.width - MARGIN, bottom - 1.2, MARGIN
                page.imshow(self.logo, extent=extent, aspect="auto", interpolation="none")
        column = _Column(page, self.lettering, MARGIN, MARGIN, room, self.size)
        column.text(self.content.title, self.size * (2.2 if len(self.content.title) < 60 else 1.7), bold=True)
        column.y -= 1.2
        column.text(self.content.subtitle, self.size * 1.3, colour=_GREY)
        return max(column.y, bottom) + 1

    def _panel(self, page: Any, top: float) -> float:
        """The legend and texts, beside a wide page's map or under a tall one's. Returns where they end."""
        wide, inner = self.width > self.height, self.width - 2 * MARGIN
        left = self.width - MARGIN - self._panel_width if wide else MARGIN
        column = _Column(page, self.lettering, left, top, self._panel_width, self.size)
        column.legend(self.content)
        bottom = column.y
        if not wide:
            column = _Column(
                page, self.lettering, left + column.width + _GAP, top, inner - column.width - _GAP, self.size
            )
        for heading, text in self.content.sections:
            column.section(heading, text)
        return max(bottom, column.y) - 4

    @property
    def _panel_width(self) -> float:
        return 0.23 * self.width if self.width > self.height else 0.39 * self.width

    def lay_out(self) -> bool:
        """Choose the size of the text and the map's frame. False if the map would be too small."""
        left, bottom = MARGIN + _GRATICULE_ROOM, self.height - MARGIN - _FOOTER_ROOM
        for size in _TEXT_SIZES:
            self.size = size
            top, panel = self._header(None) + 3 + _GRATICULE_ROOM, self._panel(None, 0)
            if self.width > self.height:
                width = self.width - MARGIN - self._panel_width - _GAP - left
                self.frame, fits = Box(left, top, width, bottom - _SCALE_ROOM - top), top + panel <= bottom
            else:
                height = bottom - panel - 3 - _SCALE_ROOM - top
                self.frame, fits = Box(left, top, self.width - MARGIN - left, height), True
            if fits and self.frame.height >= 0.5 * self.height:
                return True
        return False

    def draw(self, words: Words, footer: str) -> Figure:
        figure = Figure((self.width / 25.4, self.height / 25.4))
        page = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(self.height, 0), autoscale_on=False)
        page.set_axis_off()
        rule = self._header(page)
        page.plot([MARGIN, self.width - MARGIN], [rule, rule], color=INK, lw=1)
        MapFrame(page, self.frame, self.content, self.lettering, words).draw()
        self._panel(
            page, self.frame.top - 1 if self.width > self.height else self.frame.bottom + _SCALE_ROOM + 3
        )
        self.lettering.write(page, MARGIN, self.height - MARGIN, footer, 6.5, color=_GREY)
        return figure
