"""No file imports itself by any path, even inside a function or for type checking only."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "src"


def imported(path, package, modules):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield f"{base}.{alias.name}" if f"{base}.{alias.name}" in modules else base


def find_cycle(folder):
    names = {
        path: ".".join(path.relative_to(folder).with_suffix("").parts)
        for path in folder.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__"): path for path, name in names.items()}
    graph = {
        module: set(imported(path, names[path].rpartition(".")[0], modules))
        for module, path in modules.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_the_package_has_no_import_cycle():
    assert find_cycle(SOURCE) == []


@pytest.mark.parametrize(
    "back", ["def f():\n    from p import a", "if TYPE_CHECKING:\n    from .a import A"]
)
def test_a_hidden_cycle_is_found(tmp_path, back):
    (tmp_path / "p").mkdir()
    (tmp_path / "p" / "a.py").write_text("import p.b")
    (tmp_path / "p" / "b.py").write_text(back)
    assert set(find_cycle(tmp_path)) == {"p.a", "p.b"}
