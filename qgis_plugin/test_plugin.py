"""The plug-in and floodprone's styles, in a QGIS with no window. `make qgis` runs this in QGIS's Python."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import qgis.utils
from osgeo import gdal, ogr
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop

HERE = Path(__file__).resolve().parent
COMMAND = HERE.parent / ".venv" / "bin" / "floodprone"
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name, "Łódź & co")
DEM, FLOODS, RUN = FOLDER / "dem.tif", FOLDER / "floods.tif", FOLDER / "run"
os.environ |= {"QGIS_CUSTOM_CONFIG_PATH": f"{SCRATCH.name}/profile", "no_proxy": "127.0.0.1"}
os.environ.setdefault("FLOODPRONE_CACHE", f"{SCRATCH.name}/cache")
APPLICATION = QgsApplication([], False)


class Feedback(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.lines, self.steps = [], []
        self.progressChanged.connect(self.steps.append)

    def pushInfo(self, line):
        self.lines.append(line)

    def reportError(self, line, fatalError=False):
        self.lines.append(line)


def setUpModule():
    global FIRST, FIRST_FEEDBACK
    APPLICATION.initQgis()
    plugins = Path(SCRATCH.name, "plugins")
    shutil.copytree(HERE / "floodprone_qgis", plugins / "floodprone_qgis")
    sys.path += [f"{QgsApplication.pkgDataPath()}/python/plugins", str(plugins)]
    qgis.utils.plugin_paths = [str(plugins)]
    qgis.utils.updateAvailablePlugins()
    assert qgis.utils.loadPlugin("floodprone_qgis")
    assert qgis.utils.startProcessingPlugin("floodprone_qgis")
    choose_command(COMMAND)
    floodprone("example", "demo", FOLDER)
    FIRST_FEEDBACK = Feedback()
    # QGIS sets these on Windows, where they would stop any other Python.
    with mock.patch.dict(os.environ, PYTHONHOME=str(plugins), PYTHONPATH=str(plugins)):
        FIRST = run("makemap", FIRST_FEEDBACK, DEM=DEM, FLOODS=[str(FLOODS)], SHOW=[0, 1], OUTPUT=RUN)


def choose_command(path):
    from processing.core.ProcessingConfig import ProcessingConfig

    ProcessingConfig.setSettingValue("FLOODPRONE_COMMAND", str(path))


def floodprone(*words):
    subprocess.run([COMMAND, *words], check=True, stdout=subprocess.DEVNULL)


def run(tool, feedback=None, **parameters):
    """Run a tool in the background, as its dialog does. Returns the layers that it adds, by name."""
    from processing.gui.Postprocessing import handleAlgorithmResults

    algorithm = QgsApplication.processingRegistry().algorithmById(f"floodprone:{tool}")
    parameters = {key: str(value) if isinstance(value, Path) else value for key, value in parameters.items()}
    context, feedback, project = QgsProcessingContext(), feedback or Feedback(), QgsProject.instance()
    context.setProject(project)
    before, loop, outcome = set(project.mapLayers()), QEventLoop(), []
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    task.executed.connect(lambda succeeded, _: (outcome.append(succeeded), loop.quit()))
    if not task.isCanceled():
        QgsApplication.taskManager().addTask(task)
        loop.exec()
    if outcome != [True]:
        raise QgsProcessingException("\n".join(feedback.lines))
    assert handleAlgorithmResults(algorithm, context, feedback, False)
    return {layer.name(): layer for key, layer in project.mapLayers().items() if key not in before}


def values(path):
    return gdal.Open(str(path)).ReadAsArray()


def drawn(layer):
    """Red, green and blue as QGIS draws the layer, a pixel to a cell."""
    image = layer.renderer().block(1, layer.extent(), layer.width(), layer.height()).image()
    pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
    return pixels.reshape(image.height(), image.width(), 4)[..., 2::-1]


def assert_styled(layer, path):
    """QGIS draws each cell of the file at `path` in the colour that its .qml gives that value."""
    stops = ElementTree.parse(path.with_suffix(".qml")).findall(".//*[@color]")
    levels = [float(stop.get("value")) for stop in stops]
    colours = np.array([list(bytes.fromhex(stop.get("color")[1:])) for stop in stops])
    cells, file = values(path), gdal.Open(str(path))
    known = np.isfinite(cells) & (cells != file.GetRasterBand(1).GetNoDataValue())
    expected = np.transpose([np.interp(cells[known], levels, channel) for channel in colours.T])
    assert known.any(), path
    np.testing.assert_allclose(drawn(layer)[known], expected, atol=2, err_msg=str(path))


class Mapping(unittest.TestCase):
    def test_a_map_is_added_in_its_colours(self):
        self.assertEqual(len(FIRST), 2)
        assert_styled(FIRST["Flood susceptibility classes"], RUN / "classes.tif")
        assert_styled(FIRST["Flood susceptibility index"], RUN / "susceptibility.tif")
        legend = [name for name, _ in FIRST["Flood susceptibility classes"].renderer().legendSymbologyItems()]
        self.assertEqual((legend[0], legend[-1]), ("very low", "very high"))

    def test_progress_and_the_verdict_are_shown(self):
        steps = FIRST_FEEDBACK.steps
        self.assertEqual(steps, sorted(steps))
        self.assertTrue(any(0 < step < 100 for step in steps) and steps[-1] == 100, steps)
        summary = json.loads((RUN / "summary.json").read_text())
        self.assertIn(summary["verdict"]["headline"], FIRST_FEEDBACK.lines)

    def test_every_raster_of_a_run_opens_in_its_style(self):
        rasters = sorted(RUN.rglob("*.tif"))
        self.assertGreaterEqual(len(rasters), 6)
        for path in rasters:
            with self.subTest(path.name):
                assert_styled(QgsRasterLayer(str(path)), path)

    def test_a_raised_flood_is_wider(self):
        layers = run("raiseflood", RUN=RUN, RISE=2, OUTPUT=FOLDER / "raised")
        assert_styled(layers["Depth after a rise of 2 m"], FOLDER / "raised/depth.tif")
        self.assertGreater((values(FOLDER / "raised/depth.tif") > 0).sum(), (values(FLOODS) == 1).sum())

    def test_a_filtered_layer_gives_only_the_floods_that_it_shows(self):
        raster, path = gdal.Open(str(FLOODS)), str(FOLDER / "land.gpkg")
        file = ogr.GetDriverByName("GPKG").CreateDataSource(path)
        polygons = file.CreateLayer("land", raster.GetSpatialRef())
        polygons.CreateField(ogr.FieldDefn("kind", ogr.OFTInteger))
        gdal.Polygonize(raster.GetRasterBand(1), None, polygons, 0)
        del polygons, file
        layer = QgsVectorLayer(path, "the flood")
        layer.setSubsetString("kind = 1")
        run("makemap", DEM=DEM, FLOODS=[layer], OUTPUT=FOLDER / "filtered")
        summary = json.loads((FOLDER / "filtered/summary.json").read_text())
        self.assertEqual(summary["inventory"]["flooded"], (values(FLOODS) == 1).sum())
        self.assertTrue(run("raiseflood", RUN=FOLDER / "filtered", RISE=1, OUTPUT=FOLDER / "higher"))

    def test_cancelling_ends_the_command(self):
        feedback, cache = Feedback(), str(FOLDER / "empty")
        feedback.progressChanged.connect(feedback.cancel)
        with mock.patch.dict(os.environ, FLOODPRONE_CACHE=cache), self.assertRaises(QgsProcessingException):
            run("makemap", feedback, DEM=DEM, FLOODS=[str(FLOODS)], OUTPUT=FOLDER / "cancelled")
        self.assertTrue(feedback.steps)
        self.assertFalse((FOLDER / "cancelled/summary.json").exists())
        # The cache refuses to be pruned while a run is alive.
        pruning = subprocess.run(
            [COMMAND, "cache", "prune"], env=os.environ | {"FLOODPRONE_CACHE": cache}, capture_output=True
        )
        self.assertEqual(pruning.returncode, 0, pruning.stderr)

    def test_bad_input_gives_the_commands_own_message(self):
        with self.assertRaisesRegex(QgsProcessingException, "Łódź & co: has no summary.json"):
            run("raiseflood", RUN=FOLDER, RISE=1, OUTPUT=FOLDER / "none")
        with self.assertRaisesRegex(QgsProcessingException, "Choose an elevation model"):
            run("makemap", OUTPUT=FOLDER / "none")

    def test_a_wrong_command_says_where_to_set_it(self):
        self.addCleanup(choose_command, COMMAND)
        choose_command(DEM)
        with self.assertRaisesRegex(QgsProcessingException, "Settings > Options"):
            run("makemap", DEM=DEM, OUTPUT=FOLDER / "none")


class LiveMap(unittest.TestCase):
    TOKEN, KEY = "operator-0123456789", "key+of/the=town-0123456789"

    @classmethod
    def setUpClass(cls):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            grpc, http = (f"127.0.0.1:{each.getsockname()[1]}" for each in (one, other))
        tokens = FOLDER / "tokens"
        tokens.write_text(f"operator write,release {cls.TOKEN}\nportal read {cls.KEY} map=town\n")
        settings = {"LISTEN": grpc, "HTTP_LISTEN": http, "TOKENS_FILE": tokens, "STORE": FOLDER / "store"}
        settings |= {"WORKERS": 1, "LOG_LEVEL": "error"}
        environment = os.environ | {f"FLOODPRONE_{name}": str(value) for name, value in settings.items()}
        gateway = subprocess.Popen([f"{COMMAND}-service", "all"], env=environment)
        cls.addClassCleanup(gateway.wait)
        cls.addClassCleanup(gateway.terminate)
        while gateway.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", int(http.partition(":")[2]))):
                    break
            time.sleep(0.5)
        with mock.patch.dict(os.environ, FLOODPRONE_GATEWAY=grpc, FLOODPRONE_TOKEN=cls.TOKEN):
            floodprone("schedules", "create", "town", FOLDER / "recipe.yaml", "--cron", "@yearly")
            floodprone("schedules", "run", "town", "--wait")
            floodprone("maps", "download", "town", "--out", FOLDER / "town")
        cls.town = {"GATEWAY": f"http://{http}/", "MAP": "town", "KEY": cls.KEY}

    def test_a_live_layer_is_added_in_its_colours(self):
        for name in ("classes", "susceptibility"):
            layers = run("addlivemap", **self.town, LAYER=name)
            assert_styled(layers[f"town: {name} (live)"], FOLDER / f"town/{name}.tif")

    def test_a_mistake_is_named(self):
        for mistake, message in (
            ({"KEY": ""}, "wants this map's key"),
            ({"MAP": "village"}, "not for"),
            ({"LAYER": "colour"}, "It has: .*classes"),
            ({"GATEWAY": "maps"}, "starts with https://"),
        ):
            with self.subTest(mistake), self.assertRaisesRegex(QgsProcessingException, message):
                run("addlivemap", **self.town | mistake)


if __name__ == "__main__":
    passed = unittest.main(exit=False).result.wasSuccessful()
    SCRATCH.cleanup()
    os._exit(not passed)  # Python would free QGIS's objects in an order that crashes it.
