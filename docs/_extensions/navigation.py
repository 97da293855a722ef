"""Adds the site's navigation, so that the pages themselves can stay plain Markdown."""

import re

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx


def add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    """Make the sidebar from the headings and the links of the front page."""
    if page == app.config.root_doc:
        for section in source[0].split("\n## ")[1:]:
            caption = section.partition("\n")[0]
            pages = "\n".join(re.findall(r"\]\(([\w/-]+)\.md\)", section))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def link_names(app: Sphinx, doctree: nodes.document) -> None:
    """Link code such as `odis.Plan` or `odis capture` to its page of the reference."""
    for code in list(doctree.findall(nodes.literal)):
        if name := re.fullmatch(r"odis\.(\w+)", code.astext()):
            domain, kind, target = "py", "obj", f"odis_rig.{name[1]}"
        elif name := re.fullmatch(r"odis( [a-z]+)+", code.astext()):
            domain, kind, target = "std", "odis-command", name[0]
        else:
            continue
        if not isinstance(code.parent, nodes.reference | addnodes.pending_xref | nodes.title):
            link = addnodes.pending_xref(
                refdomain=domain, reftype=kind, reftarget=target, refexplicit=True, refwarn=True
            )
            link["refdoc"] = app.env.docname
            code.replace_self(link)
            link += code


def link_classes(app: Sphinx, doctree: nodes.document) -> None:
    """Search all modules for a class's name, but not for a word such as the "bands" of a shape."""
    for link in doctree.findall(addnodes.pending_xref):
        if link["refdomain"] == "py":
            link.attributes.pop("refspecific", None)
            if link["reftarget"][:1].isupper():
                link["refspecific"] = True


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
    app.connect("doctree-read", link_classes)
    app.connect("doctree-read", link_names)
