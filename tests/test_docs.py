"""Every ```python block in the README and the manual runs, in order, one namespace a page.

A page's ```c block is then compiled with what those exported, and run.
"""

import http.client
import json
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
C_BLOCK = re.compile(r"^```c\n(.*?)^```", re.M | re.S)
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


def run_examples(page):
    text = read(page)
    namespace = {"__name__": "__main__"}
    if "import onnxruntime" in text:
        pytest.importorskip("onnxruntime")
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so errors give the page's own line
        exec(compile(padding + block[1], str(page), "exec"), namespace)
    return namespace


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(read(p))], ids=lambda p: p.name)
def test_examples_run(page):
    run_examples(page)
    for program in C_BLOCK.findall(read(page)):
        if not shutil.which("cc"):
            pytest.skip("there is no C compiler")
        Path("main.c").write_text(program)
        command = re.search(r"Build it with `(cc .*?)`", read(page))[1].split()
        subprocess.run([*command, "-Wall", "-Werror", "-o", "main"], check=True)
        assert re.search(rb"\d\.\d", subprocess.check_output(["./main"]))


def test_the_example_server_answers():
    page = run_examples(ROOT / "docs" / "guides" / "serving.md")

    def post(rows):
        connection = http.client.HTTPConnection(*server.server_address)
        connection.request("POST", "/", json.dumps(rows))
        with connection.getresponse() as response:
            return response.status, json.load(response)

    with page["ThreadingHTTPServer"](("127.0.0.1", 0), page["Handler"]) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        one = post({"length": 1.4, "width": 0.2})
        two = post([{"length": 6.5, "width": 2.3}, {"length": 1.4, "width": 0.2}])
        status, refusal = post({"length": 1.4})
        server.shutdown()
    assert one == (200, {"predictions": [0]})
    assert two == (200, {"predictions": [2, 0]})
    assert status == 400 and "width" in refusal["error"]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", read(page), flags=re.S)
    links = re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
