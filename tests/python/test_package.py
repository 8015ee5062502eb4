"""What is written twice has to agree."""

import ast
import inspect
import re
from pathlib import Path

import hivekad
from daemons import ROOT, Daemon
from hivekad import _native


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_stub_has_the_native_modules_names():
    def declared(node):
        return public(
            getattr(it, "name", None) or it.target.id for it in node.body if is_member(it)
        )

    def is_member(node):
        return isinstance(node, ast.FunctionDef | ast.ClassDef | ast.AnnAssign)

    stub = ast.parse(Path(hivekad.__file__).with_name("_native.pyi").read_text())
    assert declared(stub) - {"Handler", "Row"} == public(vars(_native))
    for node in stub.body:
        if isinstance(node, ast.ClassDef):
            assert declared(node) == public(vars(getattr(_native, node.name)))


def test_everything_public_has_a_docstring():
    for name in hivekad.__all__:
        thing = getattr(hivekad, name)
        assert thing.__doc__, name
        for member in public(vars(thing)):
            if inspect.isfunction(method := getattr(thing, member)):
                assert method.__doc__, (name, member)


def test_pip_and_the_manual_name_the_libraries_that_the_build_needs():
    listed = re.search(
        r"build_packages=\((.*?)\)", (ROOT / "scripts/lib/common.sh").read_text(), re.S
    )
    libraries = {package for package in listed[1].split() if package.endswith("-dev")}
    for page in ("pyproject.toml", "docs/python.md"):
        assert libraries <= set((ROOT / page).read_text().split()), page


def test_the_manuals_examples_run(script):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    with Daemon() as seed:
        source = "\n".join(blocks).replace("127.0.0.1:4001", seed.host_port)
        printed = re.findall(r"print\(.*\)  # (.*)", source)
        assert len(printed) > 5 and script(source).splitlines() == printed
