import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics

import neurolet as nl

MARKUP = '</title></style><img src=x onerror="document.title=1"><script>document.title=1</script>'


class Page(HTMLParser):
    """A page's tags, its text, and each table row's cells under the row's name."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.text, self._rows = html, set(), "", []
        self.feed(html)
        self.rows = {row[0].split(":")[0]: row[1:] for row in reversed(self._rows)}

    def handle_starttag(self, name, attributes):
        self.tags.add(name)
        if name == "tr":
            self._rows.append([])
        if name in ("th", "td"):
            self._rows[-1].append("")

    def handle_data(self, text):
        if self.lasttag != "style":
            self.text += text + " "
        if self.lasttag in ("th", "td"):
            self._rows[-1][-1] += text

    def numbers(self, name):
        return [float(cell.replace(",", "").rstrip("%")) for cell in self.rows[name] if cell]


@pytest.fixture
def report(tmp_path):
    def write(model, X, y, **options):
        nl.write_report(model, X, y, tmp_path / "report.html", **options)
        page = Page((tmp_path / "report.html").read_text("utf-8"))
        assert not re.search(r"\b(nan|inf)\b", page.html)
        return page

    return write


def test_on_new_rows_the_figures_are_scikit_learns(report, detector, fresh):
    X, y = fresh.X[:2000], fresh.fault[:2000]
    page, chances = report(detector, X, y), detector.predict_proba(X)[:, 1]
    assert "cannot be told" in page.text
    assert page.numbers("AUC")[0] == pytest.approx(metrics.roc_auc_score(y, chances), abs=1e-4)
    network, linear, constant, _ = page.numbers("Log loss")
    assert network == pytest.approx(metrics.log_loss(y, chances), abs=1e-4)
    assert network < linear < constant
    counts = [page.numbers(label)[:2] for label in ("clear", "fault")]
    assert counts == metrics.confusion_matrix(y, detector.predict(X)).tolist()
    for part in ("ROC curve", "Calibration", "Loss curves", "Importance", "Effect", "Network"):
        assert part in page.text


def test_on_the_training_data_it_says_so_and_shows_held_out_figures(report, train, small, reloaded):
    X, y = train.X[:400], train.y[:400]
    fitted = nl.NetRegressor(**small).fit(X, y)
    rows, logits, *_ = fitted.model_.held_out
    honest = metrics.root_mean_squared_error(y[rows], fitted.model_.head.decode(logits))
    assert metrics.root_mean_squared_error(y, fitted.predict(X)) < honest - 0.01
    for order in (slice(None), slice(None, None, -1)):
        page = report(reloaded(fitted), X[order], y[order])
        assert "This is the training data" in page.text and f"{len(rows)} rows, each" in page.text
        assert page.numbers("RMSE")[0] == pytest.approx(honest, abs=6e-4)


def test_of_part_of_the_training_data_it_admits_that_it_cannot_tell(report, regressor, train):
    for n_rows in (1, 3, 2999):
        page = report(regressor, train.X[:n_rows], train.y[:n_rows])
        assert "cannot be told" in page.text and "not the training data" not in page.text


def test_a_regression_shows_residuals_and_how_its_intervals_held(report, regressor, fresh):
    X, y = fresh.X[:1000], fresh.y[:1000]
    page, (low, high) = report(regressor, X, y), regressor.predict_interval(X).T
    assert "Residuals" in page.text
    assert f"intervals hold {np.mean((low <= y) & (y <= high)):.1%}" in page.text


def odd_tables():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3))
    days = np.datetime64("2020-01-01") + np.arange(400)
    gappy = pl.DataFrame({"day": days, "x": np.where(X[:, 1] > 1, np.nan, X[:, 0] * 1e15)})
    return {
        "forty classes": (nl.NetClassifier, X, np.arange(400) % 40),
        "multilabel": (nl.NetClassifier, X, (X > 0).astype(int)),
        "two targets": (nl.NetRegressor, X, X[:, :2] * [1e-9, 1e9]),
        "dates and gaps": (nl.NetRegressor, gappy, X[:, 0]),
        "constant target": (nl.NetRegressor, X, np.ones(400)),
        "sparse": (nl.NetClassifier, sparse.csr_array(X * (X > 0.5)), X[:, 0] > 1),
    }


@pytest.mark.filterwarnings("ignore::neurolet.DataWarning")
@pytest.mark.parametrize("name", odd_tables())
def test_any_task_gets_a_page(report, name):
    kind, X, y = odd_tables()[name]
    model = kind(hidden_layer_sizes=(8,), n_networks=2, max_iter=1, random_state=0)
    model.fit(X[:300], y[:300])
    assert "This is the training data" in report(model, X[:300], y[:300]).text
    assert "cannot be told" in report(model, X[300:], y[300:]).text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_users_text_stays_text_and_everything_fits(report, train, small, tmp_path):
    X = train.X[:600].rename({"heat": MARKUP}).with_columns(pl.col("line") + MARKUP)
    y = np.where(train.mean[:600] > 1, "<b>&amp;\x1b[31m", MARKUP)
    page = report(nl.NetClassifier(**small, n_networks=1).fit(X, y), X, y, title=MARKUP)
    assert not page.tags & {"script", "img", "b", "link", "a", "iframe"}
    assert not re.search(r"url\(|@import|://|\x1b", page.html)

    # The page forbids scripts, so a page around it does the looking, at a phone's width too.
    (tmp_path / "viewer.html").write_text("""<body><script>
        for (const width of [380, 1200]) {
          const frame = document.createElement("iframe");
          Object.assign(frame, {width, src: "report.html"});
          frame.onload = () => {
            const page = frame.contentDocument, root = page.documentElement;
            const drawn = [...page.querySelectorAll("svg")].filter(s => s.getBBox().width > 200);
            document.body.append(`[${root.scrollWidth <= root.clientWidth} ${drawn.length}`,
              ` ${page.scripts.length + page.images.length} ${page.title}]`);
          };
          document.body.append(frame);
        }</script>""")
    options = "--headless --no-sandbox --disable-gpu --dump-dom --allow-file-access-from-files"
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", *options.split(), *offline, f"--user-data-dir={tmp_path / 'profile'}"]
    seen = subprocess.run([*command, (tmp_path / "viewer.html").as_uri()], capture_output=True)
    wanted = f"[true {page.html.count('<svg')} 0 {MARKUP}]"
    assert Page(seen.stdout.decode()).text.count(wanted) == 2, seen.stdout
