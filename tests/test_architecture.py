import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from helpers import render_text_image

import fontid
from fontid.inference.architectures import ARCHITECTURES
from fontid.synthesis.samples import AUGMENTATIONS

PACKAGE = Path(fontid.__file__).parent
LAYERS = (
    *("utils", "typefaces", "rendering", "io", "preprocessing", "inference", "detection"),
    *("catalogue", "matching", "pipeline", "synthesis", "evaluation", "training", "reporting"),
    *("api", "cli"),
)
SYNTAX_TREES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.glob("*/**/*.py")
}


def iterate_imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_follow_the_layers_and_only_training_imports_torch():
    for module, tree in SYNTAX_TREES.items():
        layer = module.split(".")[1]
        for package, imported, *_ in (f"{name}.".split(".") for name in iterate_imports(tree)):
            assert package != "torch" or layer == "training", module
            if package == "fontid" and imported in LAYERS:
                assert LAYERS.index(imported) <= LAYERS.index(layer), f"{module} imports {imported}"


def test_modules_have_no_import_cycle():
    graph = {
        module: SYNTAX_TREES.keys() & set(iterate_imports(tree))
        for module, tree in SYNTAX_TREES.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(SYNTAX_TREES)


def test_architecture_names_occur_only_in_their_registry():
    names = ARCHITECTURES.keys() - set(AUGMENTATIONS)  # One preset is named after its paper.
    modules = {
        module
        for module, tree in SYNTAX_TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node.value in names
    }
    assert modules == {"fontid.inference.architectures"}


def list_imported_modules(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stderr.split()
    )


@pytest.mark.parametrize(
    ("code", "excluded"),
    [
        ("import fontid.cli.app", {"numpy", "rich", "torch"}),
        ("import fontid; fontid.similar('Lato')", {"cv2", "onnxruntime", "freetype", "torch"}),
    ],
)
def test_light_commands_import_nothing_heavy(code, excluded):
    assert not list_imported_modules(code) & excluded


def test_identify_needs_no_torch_opens_no_socket_and_turns_telemetry_off(tmp_path):
    render_text_image().save(tmp_path / "a.png")
    code = f"""
import os
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
def audit_event(event, arguments):
    assert not event.startswith("socket."), event
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.addaudithook(audit_event)
import fontid
assert fontid.identify({str(tmp_path / "a.png")!r}).status == "ok"
"""
    assert not list_imported_modules(code) & {"torch", "rapidocr", "requests"}


def test_every_name_of_the_api_is_documented():
    page = (PACKAGE.parent / "docs" / "python.md").read_text(encoding="utf-8")
    for name in dir(fontid):
        assert getattr(fontid, name).__name__ == name
        assert re.search(rf"\b{name}\b", page), name
