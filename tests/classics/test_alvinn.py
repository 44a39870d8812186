import json

import numpy as np
import pytest

import neurolet as nl
from neurolet.classics import alvinn
from neurolet.classics.alvinn import steering
from neurolet.classics.alvinn.road import make_road, place, right_curvature
from neurolet.classics.alvinn.sensors import photograph, scan, to_picture
from neurolet.classics.alvinn.snapshots import DRIVING, SCORING, TRAINING, random_stream
from neurolet.cli.main import main


def plain_road(bend=1e-6):
    """White on black, 4 m wide and bare, on a circle."""
    road = make_road(50, np.random.default_rng(0))
    heading, one = bend * np.arange(len(road.x)), np.ones(len(road.x))
    return road._replace(
        x=np.sin(heading) / bend,
        y=(1 - np.cos(heading)) / bend,
        heading=heading,
        width=4 * one,
        surface=one,
        light=one,
        verge=0 * one,
        glare=0 * one,
        noise=0 * one,
        tree_radius=0 * one,
    )


def car(road, offset=0.0, turn=0.0):
    return place(road, np.array([0]), np.array([offset]), np.array([turn]))


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main(["classics", "alvinn", *map(str, arguments)])
    return ending.value.code, *capsys.readouterr()


@pytest.fixture(scope="module")
def driver():
    return alvinn.Driver(alvinn.train(n_roads=6000, epochs=6))


@pytest.mark.parametrize("bend", [-1 / 30, 1 / 100])
def test_on_a_circle_the_teacher_steers_its_curvature(bend):
    road = plain_road(bend)
    assert right_curvature(road, car(road)) == pytest.approx(bend)
    assert right_curvature(road, car(road, offset=1)) < bend  # left of centre, so steer right


@pytest.mark.parametrize("bend, offset, turn", [(1 / 30, 0.8, 0.1), (-1 / 50, -1.0, -0.15)])
def test_camera_agrees_with_projecting_the_ground(bend, offset, turn):
    road, rng = plain_road(bend), np.random.default_rng(0)
    picture = photograph(road, car(road, offset, turn), rng, (600, 640))[0]
    ahead, left = rng.uniform(3.2, 15, 2000), rng.uniform(-6, 6, 2000)
    spot = (ahead + 1j * left) * np.exp(1j * turn) + 1j * offset
    from_centre = abs(abs(spot - 1j / bend) - 1 / abs(bend))
    x, y = to_picture(ahead, left)
    clear = (x > 0) & (x < 1) & (abs(from_centre - 2) > 0.1)
    seen = picture[(600 * y[clear]).astype(int), (640 * x[clear]).astype(int)]
    assert 0.2 < (seen > 0.5).mean() < 0.8
    assert np.array_equal(seen > 0.5, from_centre[clear] < 2)


def test_range_finder_sees_a_tree_on_its_side():
    road = plain_road()
    road.tree_radius[8], road.tree_offset[8] = 0.7, 3.0
    rows, columns = np.nonzero(scan(road, car(road), np.random.default_rng(0))[0] > 0.2)
    assert rows.min() == 0 and rows.max() < 4
    assert columns.mean() + 0.5 == pytest.approx(32 * to_picture(8, 3)[0], abs=1)


def test_hill_is_the_published_one_and_decodes_to_its_curvature():
    hill = steering.hills(steering.to_unit(np.zeros(1)))[0]
    assert hill[17:28] == pytest.approx([0, 0.1, 0.32, 0.61, 0.89, 1, 0.89, 0.61, 0.32, 0.1, 0])
    curvature = np.random.default_rng(0).uniform(-0.08, 0.08, 100)
    decoded = steering.to_curvature(steering.summit(steering.hills(steering.to_unit(curvature))))
    assert decoded == pytest.approx(curvature, abs=5e-4)


def test_one_seed_gives_training_scoring_and_driving_different_roads():
    roads = [make_road(10, random_stream(purpose, 0)) for purpose in (TRAINING, SCORING, DRIVING)]
    assert len({road.heading[-1] for road in roads}) == 3


def test_faithful_network_meets_the_published_figure(tmp_path, capsys):
    status, out, _ = command(capsys, "train", "--faithful", "-o", tmp_path / "m")
    assert status == 0 and float(out.partition("%")[0]) >= 90
    assert nl.load(tmp_path / "m").sizes == (1217, 29, 46)


def test_trained_driver_stays_on_the_road(driver):
    assert driver.score(1000) > 0.95
    summary = alvinn.drive(driver, km=1).summary()
    assert (summary["departures"], summary["longest_run_km"]) == (0, 1)


def test_untrained_driver_does_not():
    untrained = alvinn.Driver(alvinn.train_faithful(n_roads=1, epochs=1))
    assert untrained.score(1000) < 0.3
    summary = alvinn.drive(untrained, km=0.5).summary()
    assert summary["departures"] > 10 and summary["longest_run_km"] < 0.2


def test_drive_command(driver, tmp_path, capsys):
    image = pytest.importorskip("PIL.Image")
    model, gif = tmp_path / "m", tmp_path / "drive.gif"
    driver.save(model)
    status, out, _ = command(capsys, "drive", model, "--km", 0.02, "--json", "--gif", gif)
    assert status == 0 and json.loads(out) == alvinn.drive(driver, 0.02).summary()
    with image.open(gif) as film:
        assert film.n_frames == 20


def test_bad_input_is_named(driver):
    with pytest.raises(ValueError, match="no ALVINN model"):
        alvinn.Driver(nl.Network([2, 1]))
    with pytest.raises(ValueError, match="km must be"):
        alvinn.drive(driver, km=float("nan"))
    with pytest.raises(ValueError, match=r"camera must be .*\(30, 32\)"):
        driver.steer(np.zeros((1, 96, 96)))
    with pytest.raises(ValueError, match="each of 3 images"):
        alvinn.imitate(np.zeros((3, 30, 32)), [0.0, 0.1])
