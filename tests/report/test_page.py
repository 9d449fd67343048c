import csv
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

import floodprone
from floodprone.report.plots import Axis
from floodprone.report.tables import columns_of
from tests.report.browsing import click, degrees
from tests.sites import make_site
from tests.town import HOSTILE, TITLE

# A4 less the page's margins, in CSS pixels.
PRINTED_WIDTH = 672


@pytest.fixture
def page(visit, town):
    return visit(town / "report.html")


def test_it_opens_with_the_verdict_and_every_picture_loads(page):
    assert page.locator("section").first.get_attribute("id") == "verdict"
    assert "does not mean safe" in page.inner_text("#verdict")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_hostile_names_stay_text(page, town):
    assert page.inner_text("h1") == TITLE
    assert HOSTILE in page.inner_text("#verdict")
    assert "<b onclick=x>.tif" in page.inner_text("#inputs")
    assert page.locator("[onerror], [onclick]").count() == 0
    assert HOSTILE[:20] in "".join(ElementTree.parse(town / "figures/importance.svg").getroot().itertext())
    with (town / "tables/importance_by_factor.csv").open(encoding="utf-8-sig") as file:
        assert f"'{HOSTILE}" in [row["factor"] for row in csv.DictReader(file)]


def test_the_methods_cite_what_this_run_used_and_nothing_else(page):
    first_authors = [entry.split()[0].rstrip(",") for entry in page.locator("#methods li").all_inner_texts()]
    assert first_authors == ["Barnes", "Breiman", "Holm", "Meyer", "Mirjalili", "Rennó", "Roberts"]
    assert "strips across the flood" in page.locator("#methods").inner_text()


def test_the_report_does_not_give_away_its_makers_folders(town):
    assert str(town.parent) not in (town / "report.html").read_text()


def test_what_a_planner_needs_comes_before_the_scores(page):
    order = page.locator("section").evaluate_all("all => all.map(section => section.id)")
    assert (
        order.index("map-section") < order.index("classes") < order.index("exposure") < order.index("scores")
    )


def test_the_zone_table_has_every_class_says_what_ranks_it_and_sorts(page, town):
    table, detail = (
        page.locator(".sortable").first,
        floodprone.load(town).tables["exposure/by_zone_and_class"],
    )
    homes = detail.pivot(index="zone", columns="class", values="homes")

    def column(heading):
        position = table.locator("th").all_inner_texts().index(heading) + 1
        return table.locator(f"td:nth-child({position})").all_inner_texts()

    for name in homes.columns:
        assert column(name) == [str(homes.loc[zone, name]) for zone in column("zone")]
    assert "ranked by homes in the class “very high”" in page.inner_text("#exposure")
    assert [*map(int, column("very high"))] == sorted(homes["very high"], reverse=True)
    for falling in (True, False):
        table.get_by_role("button", name="very low").click()
        assert [*map(int, column("very low"))] == sorted(homes["very low"], reverse=falling)


def test_no_legend_lies_on_its_curves(page):
    chart = page.locator(".figures svg").first
    curves_end = max(
        b["y"] + b["height"] for b in (line.bounding_box() for line in chart.locator("polyline").all())
    )
    assert chart.locator(".legend").count() == chart.locator("polyline").count() > 2
    assert chart.locator(".legend").first.bounding_box()["y"] > curves_end


def test_the_roc_curve_encloses_the_models_auc(town):
    points = ElementTree.parse(town / "figures/roc.svg").find(".//{*}polyline").get("points")
    x, y = np.array([point.split(",") for point in points.split()], float).T
    auc = floodprone.load(town).summary["models"][0]["auc"]
    assert np.trapezoid(1 - y / y.max(), x / x.max()) == pytest.approx(auc, abs=0.005)


def test_the_dark_theme_is_dark_on_screen_and_never_on_paper(visit, town):
    page = visit(town / "report.html", color_scheme="dark")

    def brightness():
        parts = (("body", "backgroundColor"), ("figure svg", "color"))
        colours = [page.eval_on_selector(part, f"e => getComputedStyle(e).{key}") for part, key in parts]
        return [int(re.search(r"\d+", colour)[0]) > 128 for colour in colours]

    assert brightness() == [False, True]
    page.emulate_media(media="print")
    assert brightness() == [True, False]


def test_on_a4_a_still_map_takes_the_viewers_place_and_wide_tables_fit_in_legible_type(page):
    page.set_viewport_size({"width": PRINTED_WIDTH, "height": 1000})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".sortable:visible").count() == 6
    page.locator("details").evaluate_all("all => all.forEach(details => (details.open = true))")
    assert (page.is_visible("#still"), page.is_visible(".viewer")) == (True, False)
    assert page.evaluate("document.documentElement.scrollWidth") <= PRINTED_WIDTH
    sizes = page.locator("table:visible").evaluate_all("all => all.map(t => getComputedStyle(t).fontSize)")
    assert min(float(size.removesuffix("px")) for size in sizes) * 0.75 >= 8


def test_without_scripts_the_still_map_is_shown(browser, town):
    page = browser.new_page(java_script_enabled=False, offline=True)
    page.goto((town / "report.html").as_uri())
    assert (page.is_visible("#still"), page.is_visible(".viewer")) == (True, False)
    page.close()


def test_a_report_with_no_map_has_no_empty_section_and_warns_of_no_class(visit, tmp_path):
    rng = np.random.default_rng(0)
    rows = "".join(f"{x},{int(x + rng.normal() > 0)}\n" for x in rng.normal(size=200))
    (tmp_path / "my_samples.csv").write_text(f"wetness,flooded\n{rows}")
    floodprone.run({"samples": tmp_path / "my_samples.csv", "models": "logistic"}, tmp_path / "run")
    page = visit(tmp_path / "run/report.html")
    assert page.locator("#map-section, #classes, #exposure").count() == 0
    assert page.locator("section:not(:has(p, td)), details:not(:has(td, svg))").count() == 0
    assert "ery low" not in page.inner_text("body")
    assert "my samples" not in page.inner_text("body")


def test_a_report_on_catchments_draws_them_and_says_that_they_are_what_is_scored(visit, tmp_path):
    catchments = {"stream_area_km2": 0.3, "flooded_share": 0.05}
    recipe = make_site(
        tmp_path, units="catchments", catchments=catchments, models="logistic", classes={"count": 3}
    )
    floodprone.run(recipe, tmp_path / "run")
    page = visit(tmp_path / "run/report.html")
    assert "scores whole catchments" in page.inner_text("#verdict")
    assert "“Low” does not mean safe" in page.inner_text("#verdict")
    assert "observed ground flooded" not in page.inner_text("#scores")
    expect(page.get_by_role("checkbox", name="Catchments")).to_be_checked()
    assert click(page, degrees(60, 70))["Catchment"]
    run = floodprone.load(tmp_path / "run")
    factors = {name: run.factors[name][60, 70] for name in run.factors}
    assert run.model.predict(factors) == pytest.approx(run.susceptibility[60, 70], abs=1e-6)


def test_a_figure_that_would_make_the_report_too_large_is_left_in_the_folder(tmp_path, monkeypatch):
    recipe = make_site(tmp_path, factors=["hand", "slope"], models=["logistic", "fr"])
    monkeypatch.setattr("floodprone.report.page.MOST_BYTES", 0)
    floodprone.run(recipe, tmp_path / "run")
    report = (tmp_path / "run/report.html").read_text("utf-8")
    assert "figures/factor_maps.svg" in report
    assert (tmp_path / "run/figures/factor_maps.svg").read_text("utf-8") not in report
    assert (tmp_path / "run/figures/map.svg").read_text("utf-8") in report


def test_a_default_run_never_imports_matplotlib(tmp_path):
    code = f"import floodprone, sys; floodprone.run({make_site(tmp_path)!r}, 'run'); print(*sys.modules)"
    ran = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "matplotlib" not in ran.stdout.split()


def test_a_columns_numbers_have_the_same_decimals():
    rows = [{"% of area": 9.3, "km": 0.25, "count": 3}, {"% of area": 87.0, "km": 12, "count": 1200}]
    cells = [column.cells for column in columns_of(rows)[0]]
    assert cells == [["9.3", "87.0"], ["0.2", "12.0"], ["3", "1,200"]]


def test_a_wide_table_is_cut_into_several_that_each_name_their_rows():
    parts = columns_of([{"zone": "Clifton"} | {f"asset {number}": number for number in range(25)}])
    assert [part[0].cells for part in parts] == [["Clifton"]] * 3
    assert [column.cells[0] for part in parts for column in part[1:]] == [*map(str, range(25))]


@pytest.mark.parametrize(
    "values", [[0, 1], [3, 3], [0, 0], [-0.2, 1e-9], [0.971, 0.9995], [np.nan, 5e6, 7e6]]
)
def test_an_axis_holds_its_values_and_tells_its_ticks_apart(values):
    axis = Axis.over("", values)
    assert axis.low <= np.nanmin(values) <= np.nanmax(values) <= axis.high
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 6
