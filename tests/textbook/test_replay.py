"""Recordings, and the page that plays them: its numbers in a browser against the library's."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurolet as nl
from neurolet.network.structure import HIDDEN

PAIRS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
XOR = np.array([0, 1, 1, 0])
X = np.random.default_rng(0).normal(size=(40, 3))
LABELS = (X[:, 0] * X[:, 1] > 0) * 1 + (X[:, 2] > 1)
MARKUP = "</script><img src=x onerror=alert(1)>$title"


def assert_same(snapshot, net):
    assert_array_equal(snapshot.network.parameters, net.parameters)


@pytest.mark.parametrize("rule", ["adam", "lm", "lbfgs", "rprop"])
def test_a_snapshot_is_the_network_after_that_many_epochs(rule):
    start = nl.Network([3, 3, 3], "tanh", "softmax", random_state=0)
    net = start.copy()
    history = nl.train(net, X, LABELS, optimizer=rule, epochs=401, record=True, random_state=0)
    assert [net.recording[0].step, net.recording[-1].step] == [0, len(history.loss)]
    for snapshot in [*net.recording[::40], net.recording[-1]]:
        twin = start.copy()
        nl.train(twin, X, LABELS, optimizer=rule, epochs=snapshot.step, random_state=0)
        assert_same(snapshot, twin)


def test_a_recording_is_bounded_resumes_and_never_goes_stale():
    net = nl.Network([2, 1], random_state=0)
    nl.train(net, PAIRS, XOR, epochs=3001, record=True)
    nl.train(net, PAIRS, XOR, epochs=2000, record=True, resume=True)
    steps = [snapshot.step for snapshot in net.recording]
    assert 80 <= len(steps) <= 160 and steps == sorted({0, *steps, 5001})
    nl.train(net, PAIRS, XOR, epochs=1)
    with pytest.raises(ValueError, match="record=True"):
        nl.write_replay(net, PAIRS, XOR)


def test_a_recording_ends_with_the_weights_that_patience_kept():
    net = nl.Network([3, 1], random_state=0)
    nl.train(net, X, X[:, 0], validation=(X, -X[:, 0]), patience=3, record=True, random_state=0)
    assert_same(net.recording[-1], net)


@pytest.mark.parametrize("method", ["cascade", "sequential", "upstart", "tiling"])
def test_growth_is_recorded_and_a_unit_keeps_its_name(method):
    labels = np.array(["a", "b", "c"])[LABELS]
    net = nl.grow(X, labels, method, record=True, random_state=0)
    assert_same(net.recording[-1], nl.grow(X, labels, method, random_state=0))
    sizes = [snapshot.network.n_hidden for snapshot in net.recording]
    assert sizes[0] == 0 and sizes == sorted(set(sizes)) and len(sizes) > 1
    biases = [dict(zip(n.names[3:-3], np.hstack(n.biases))) for *_, n in net.recording]  # noqa: B905
    assert all(then == {name: biases[-1][name] for name in then} for then in biases)
    assert '"wrong":0' in nl.write_replay(net, X, labels).html


@pytest.mark.parametrize(("method", "size"), [("obs", 9), ("magnitude", None), ("units", 12)])
def test_pruning_is_recorded_from_the_original_to_the_result(method, size):
    net = nl.Network([3, 6, 1], "tanh", "sigmoid", random_state=0)
    nl.train(net, X, LABELS > 0, optimizer="lbfgs", epochs=30)
    small = nl.prune(net, X, LABELS > 0, method, n_parameters=size, record=True)
    assert small.equations() == nl.prune(net, X, LABELS > 0, method, n_parameters=size).equations()
    assert_same(small.recording[0], net)
    assert_same(small.recording[-1], small)
    counts = [snapshot.network.n_parameters for snapshot in small.recording]
    assert counts == sorted(set(counts), reverse=True) and net.recording is None


# The page may run only its own script, so a page around it moves the slider and looks.
VIEWER = """<body><pre id="seen"></pre><script>
for (const [name, width] of %s) {
  const frame = Object.assign(document.createElement("iframe"), {width, height: 800, src: name});
  frame.onload = () => {
    const page = frame.contentDocument;
    const all = (query) => [...page.querySelectorAll(query)];
    const set = (id, value, event) => {
      page.getElementById(id).value = value;
      page.getElementById(id).dispatchEvent(new Event(event));
    };
    set("row", 2, "change");
    const frames = Array.from({length: +page.getElementById("slider").max + 1}, (_, i) => {
      set("slider", i, "input");
      return {
        loss: page.getElementById("loss").textContent,
        table: all("tbody tr").map((row) => [...row.cells].map((cell) => cell.textContent)),
        units: all(".unit:not(.unborn, .gone)").length,
        lines: all("#links path").filter((line) => line.style.opacity > 0).length,
      };
    });
    page.getElementById("play").click();
    const root = page.documentElement;
    const facts = {
      name, frames, title: page.title, images: page.images.length,
      fits: root.scrollWidth <= root.clientWidth, replays: page.getElementById("slider").value,
      inputs: all(".unit b").slice(0, 3).map((label) => label.textContent),
    };
    page.getElementById("play").click();
    seen.append(JSON.stringify(facts) + "\\n");
  };
  document.body.append(frame);
}</script>"""


def browse(folder, pages):
    (folder / "viewer.html").write_text(VIEWER % json.dumps(pages))
    options = "--headless --no-sandbox --disable-gpu --dump-dom --allow-file-access-from-files"
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", *options.split(), *offline, f"--user-data-dir={folder / 'profile'}"]
    page = subprocess.run([*command, (folder / "viewer.html").as_uri()], capture_output=True)
    text = re.search('<pre id="seen">(.*?)</pre>', page.stdout.decode(), re.S)[1]
    return [json.loads(line) for line in html.unescape(text).splitlines()]


def number(text):
    return float(text.replace("\N{MINUS SIGN}", "-"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_shows_the_librarys_numbers_wherever_the_slider_is(tmp_path):
    smooth = sorted(HIDDEN.keys() - {"step", "sign"})
    sizes = [nl.InputStage(3, scaled=True), *[1] * len(smooth), 3]
    every = nl.Network(sizes, smooth, "softmax", shortcuts=True, dtype="float64", random_state=0)
    every.parameters[:] *= 0.5
    nl.train(every, X, LABELS, optimizer=nl.Adam(0.02), epochs=4, record=True, random_state=0)
    curve = nl.Network([1, 5, 1], "tanh", random_state=0)
    nl.train(curve, X[:, :1], X[:, 0] ** 2, loss="huber", optimizer="lbfgs", epochs=9, record=True)
    unit = nl.Network([2, 1], output="sign", random_state=0)
    nl.train(unit, PAIRS, 2 * XOR - 1, optimizer="perceptron", epochs=3, shuffle=False, record=True)
    pruned = nl.prune(curve, X[:, :1], X[:, 0] ** 2, n_parameters=7, record=True)
    cases = {
        "every.html": (every, X, LABELS, None),
        "curve.html": (curve, X[:, :1], X[:, 0] ** 2, "huber"),
        "pruned.html": (pruned, X[:, :1], X[:, 0] ** 2, None),
        "cascade.html": (nl.grow(X, LABELS, record=True, random_state=0), X, LABELS, None),
        "upstart.html": (nl.grow(PAIRS, XOR, "upstart", record=True), PAIRS, XOR, None),
        "unit.html": (unit, PAIRS, 2 * XOR - 1, None),
    }
    for name, (net, rows, y, _) in cases.items():
        frame = pl.DataFrame(rows, [MARKUP, "b", "c"][: rows.shape[1]], orient="row")
        nl.write_replay(net, frame, y, tmp_path / name, title=MARKUP)
        assert not re.search(r"://|url\(|@import", (tmp_path / name).read_text("utf-8"))

    pages = browse(tmp_path, [(name, width) for name in cases for width in (360, 1600)])
    assert len(pages) == 2 * len(cases)
    for page in pages:
        net, rows, y, loss = cases[page["name"]]
        assert page["title"] == page["inputs"][0] == MARKUP
        assert (page["images"], page["fits"], page["replays"]) == (0, True, "0")
        for seen, (*_, then) in zip(page["frames"], net.recording, strict=True):
            trace = nl.Network.trace(then, rows, y, loss)
            has_slopes = then.output not in ("step", "sign")
            columns = {1: trace.sums, 2: trace.outputs} | ({4: trace.deltas} if has_slopes else {})
            for column, layers in columns.items():
                shown = [number(row[column]) for row in seen["table"]]
                assert_allclose(shown, np.hstack(layers)[2], rtol=1e-3, atol=1e-5)
            assert number(seen["loss"]) == pytest.approx(trace.loss, rel=1e-3)
            assert (seen["units"], seen["lines"]) == (sum(then.sizes), then.n_weights)


def test_a_notebook_gets_the_whole_page_in_a_sandbox():
    net = nl.Network([2, 1], random_state=0)
    nl.train(net, PAIRS, XOR, epochs=2, record=True)
    replay = nl.write_replay(net, PAIRS, XOR)
    frame = re.fullmatch(
        '<iframe sandbox="allow-scripts" .*srcdoc="([^"]*)"></iframe>', replay._repr_html_()
    )
    assert html.unescape(frame[1]) == replay.html
