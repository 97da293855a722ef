"""The docstrings of every name in the API reference are complete, and their examples run."""

import doctest
import inspect
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
from harness import centred_profile
from numpydoc.docscrape import NumpyDocString

import odis_rig

REFERENCE = Path(__file__).resolve().parents[1] / "docs" / "reference" / "python.md"
NAMES = re.findall(r"~(odis_rig\S+)", REFERENCE.read_text("utf-8"))


def with_methods(name):
    yield name, (found := pkgutil.resolve_name(name))
    for key in vars(found) if inspect.isclass(found) else ():
        member = inspect.getattr_static(found, key)
        if not key.startswith(("_", "model_")) and key not in inspect.get_annotations(found):
            if isinstance(member, property):
                yield f"{name}.{key}", member
            elif inspect.isroutine(member):
                yield f"{name}.{key}", getattr(member, "func", getattr(found, key))


PUBLIC = dict(one for name in NAMES for one in with_methods(name))
WITH_EXAMPLES = [name for name, one in PUBLIC.items() if ">>> " in (one.__doc__ or "")]


def described(sections):
    return {
        name.strip("\\* ")
        for section in sections
        for one in section
        for name in one.name.split(",")
    }


@pytest.mark.parametrize("name", NAMES)
def test_a_docstring_describes_the_signature(name):
    for label, one in with_methods(name):
        assert one.__doc__, f"{label} has no docstring"
        docstring = NumpyDocString(inspect.cleandoc(one.__doc__))
        assert " ".join(docstring["Summary"]).endswith("."), label
        if isinstance(one, property) or getattr(one, "_is_protocol", False):
            continue
        signature = inspect.signature(one)
        wanted = {key for key in signature.parameters if key != "self" and key[0] != "_"}
        if inspect.isclass(one):
            found = described([docstring["Parameters"], docstring["Attributes"]])
            assert wanted <= found, label
        else:
            assert wanted == described([docstring["Parameters"]]), label
            if signature.return_annotation not in (None, "None") and wanted:
                assert docstring["Returns"] or docstring["Yields"], label


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """The names that the reference says an example can use."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ODIS_HOME", str(tmp_path_factory.mktemp("home")))
        with odis_rig.open_rig(centred_profile((128, 128))) as rig:
            pair = odis_rig.capture_pair(rig, odis_rig.Plan(scene="lab1", exposure_s=0.5))
    cube = odis_rig.reconstruct_pair(pair, odis_rig.Solver("guided"))
    return {"odis": odis_rig, "np": np, "Path": Path, "pair": pair, "cube": cube}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_an_example_prints_what_it_says(name, given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(given), name, None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed
