"""The PDF is read back with Poppler."""

import shutil
import subprocess

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from PIL import Image
from pyproj import Transformer

import floodprone
from floodprone.exports import lettering
from tests.conftest import unavailable
from tests.exports.folders import noisy_scores, write_run
from tests.layers.files import GRID


def poppler(tool, *arguments):
    if not shutil.which(tool):
        unavailable("Poppler is not installed")
    return subprocess.run([tool, *map(str, arguments)], capture_output=True, check=True).stdout.decode()


def text_of(path):
    return " ".join(poppler("pdftotext", "-raw", path, "-").split())


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", noisy_scores())


@pytest.mark.parametrize("paper", ["A4", "A3"])
def test_the_sheet_has_every_part_and_is_true_to_its_scale(tmp_path, paper):
    scores = np.full(GRID.shape, 0.1, np.float32)
    scores[10:30, 20:60] = 0.9
    Image.new("RGB", (300, 100), "#00ff00").save(tmp_path / "logo.png")
    out = tmp_path / "sheet.pdf"
    floodprone.export(write_run(tmp_path / "run", scores), out, paper=paper, logo=tmp_path / "logo.png")

    assert f"({paper})" in poppler("pdfinfo", out)
    text = text_of(out)
    for part in ("Upton", "very high 0.72 km²", "This map is good.", "dem.tif", "2015.shp", "UTM zone 31N"):
        assert part in text
    assert "Heights by the Upton Survey." in text and "private" not in text
    _, latitude = Transformer.from_crs(32631, 4326, always_xy=True).transform(GRID.west, GRID.north - 900)
    assert f"{int(latitude)}°{int(latitude % 1 * 60):02}\N{PRIME}" in text
    poppler("pdftoppm", "-r", "127", "-singlefile", out, tmp_path / "page")
    page = np.asarray(Image.open(tmp_path / "page.ppm"))
    assert (page == (0, 255, 0)).all(axis=2).sum() > 10_000
    scale = int("".join(filter(str.isdecimal, text.split("1 : ")[1][:6])))
    widest_mm = np.percentile((page == (8, 29, 88)).all(axis=2).sum(axis=1), 90) / 5
    assert widest_mm == pytest.approx(1200e3 / scale, 0.02)


def test_the_users_words_stay_text(run, tmp_path):
    (tmp_path / "words.yaml").write_text(
        "\ufefftitle: 'Bản đồ ngập lụt: $5 \\alpha$'\nclasses: {very high: очень высокая, low: no}\n"
        "meanings: [v, w, x, y, как паводок]\n"
        f"verdict: Χάρτης είναι καλός.{' Λέξη' * 150} τέλος\ndecimal: ','\n",
        "utf-8",
    )
    floodprone.export(run, tmp_path / "sheet.pdf", words=tmp_path / "words.yaml")
    text = text_of(tmp_path / "sheet.pdf")
    for part in (
        "Bản đồ ngập lụt: $5 \\alpha$",
        "очень высокая",
        "как паводок",
        " no 0,",
        "είναι καλός",
        "τέλος",
    ):
        assert part in text
    assert "This map is good" not in text


def square_font(path, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in ((0, 800), (800, 800), (800, 0)):
        pen.lineTo(corner)
    pen.closePath()
    glyph, names = pen.glyph(), [".notdef", *(f"uni{ord(c):X}" for c in characters)]
    font = FontBuilder(1000)
    font.setupGlyphOrder(names)
    font.setupCharacterMap(dict(zip(map(ord, characters), names[1:], strict=True)))
    font.setupGlyf(dict.fromkeys(names, glyph))
    font.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Squares", "styleName": "Regular", "psName": "Squares"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return path


def test_a_script_is_drawn_with_a_font_that_has_it_or_refused(run, tmp_path, monkeypatch):
    font, installed, out = (
        square_font(tmp_path / "squares.ttf", "洪水图\u0936\u093f"),
        [],
        tmp_path / "sheet.pdf",
    )
    monkeypatch.setattr(lettering.font_manager, "findSystemFonts", lambda: installed)
    words = {"title": "洪水图", "verdict": "洪水" * 100}
    with pytest.raises(floodprone.InputError, match=r"No font on this machine has '图'.*--font"):
        floodprone.export(run, out, words=words)
    floodprone.export(run, out, words=words, fonts=[font])
    assert text_of(out).count("洪") == 101
    installed.append(str(font))
    floodprone.export(run, out, words=words | {"subtitle": "\u0936\u093f"})
    assert "洪水图 \u0936\u093f " in text_of(out)


def test_what_cannot_go_on_the_sheet_is_refused(run, tmp_path):
    for options, cause in [
        ({"logo": run / "summary.json"}, "is not a picture"),
        ({"fonts": [run / "summary.json"]}, "is not a font"),
        ({"paper": "A0"}, "Choose A4 or A3"),
        ({"words": {"verdict": "A line.\n" * 90}}, "does not fit on A4"),
    ]:
        with pytest.raises(floodprone.InputError, match=cause):
            floodprone.export(run, tmp_path / "sheet.pdf", **options)
    assert not (tmp_path / "sheet.pdf").exists()
