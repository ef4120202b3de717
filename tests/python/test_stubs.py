"""The stubs against the extension modules, whose signatures nanobind records."""

import ast
import importlib
import re
from pathlib import Path

import pytest


def public_names(thing):
    return {name for name in vars(thing) if not name.startswith("_")}


def compare(body, thing):
    """Every name is on both sides, and every function has the same parameters."""
    declared = {
        getattr(node, "name", None) or node.target.id: node
        for node in body
        if not isinstance(node, ast.Import | ast.ImportFrom)
    }
    assert {name for name in declared if not name.startswith("_")} == public_names(thing)
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef):
            compare(node.body, getattr(thing, name))
        elif isinstance(node, ast.FunctionDef) and not node.decorator_list:
            signature = getattr(thing, name).__doc__
            stated = [parameter.arg for parameter in node.args.args if parameter.arg != "self"]
            assert stated == re.findall(r"(\w+): ", signature), name


@pytest.mark.parametrize("name", ["_core", "_files"])
def test_a_stub_matches_its_module(name):
    module = importlib.import_module(f"rldecon.{name}")
    stub = Path(module.__file__).with_name(f"{name}.pyi")
    compare(ast.parse(stub.read_text()).body, module)
