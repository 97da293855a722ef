"""Settings of the documentation site. docs/development.md says how to build it."""

import sys
from pathlib import Path

from odis_rig import __version__

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "odis"
release = __version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "command_reference",
    "mathml",
    "navigation",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]

myst_enable_extensions = ["deflist", "dollarmath"]
myst_heading_anchors = 3

add_module_names = False
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
autodoc_typehints = "none"  # The docstrings give the types, with units and shapes.
# Windows and macOS would give the function and the class the same file.
autosummary_filename_map = {"odis_rig.analysis.alignment.meters": "meters-function"}
default_role = "py:obj"
napoleon_google_docstring = False
napoleon_use_ivar = True
toc_object_entries = False

html_theme = "furo"
html_title = f"odis {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_math_renderer = "mathml"
html_copy_source = False
html_show_copyright = False
