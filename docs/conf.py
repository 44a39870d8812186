"""Sphinx's settings for the manual, which `python run.py docs` builds."""

import subprocess
import sys

import neurolet

project = "neurolet"
release = neurolet.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]

html_theme = "furo"
html_title = project
html_copy_source = False
html_show_copyright = False
myst_heading_anchors = 3
smartquotes = False  # it would turn the two hyphens of an option into a dash

default_role = "py:obj"  # so that `name` in a docstring is code, and a link if it is documented
add_module_names = False
autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # the docstrings give types and shapes in a user's words
toc_object_entries_show_parents = "hide"
napoleon_use_ivar = True
napoleon_use_rtype = False
python_maximum_signature_line_length = 88


def add_commands(app, page, source):
    """Fill the commands' page with Typer's own description of them."""
    if page == "reference/commands":
        typer = [sys.executable, "-X", "utf8", "-m", "typer", "neurolet.cli.main", "utils", "docs"]
        options = ["--name", project, "--title", "Commands"]
        source[0] = subprocess.check_output([*typer, *options], encoding="utf-8")


def setup(app):
    app.connect("source-read", add_commands)
