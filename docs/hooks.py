"""What MkDocs needs to build formulas, and the reference pages that come from the code."""

import re

import typer.main
from latex2mathml.converter import convert
from typer.testing import CliRunner

from fairpick.cli import app


def on_config(config):
    """Turn `math` blocks into MathML, which browsers draw without a script."""
    fence = {"name": "math", "class": "math", "format": lambda latex, *_, **__: convert(latex, display="block")}
    config.mdx_configs["pymdownx.superfences"] = {"custom_fences": [fence]}


def on_page_markdown(markdown, **_):
    """Fill the page of commands from their own help, so that the two cannot differ."""
    if "<!-- commands -->" not in markdown:
        return markdown
    sections = []
    for name in typer.main.get_command(app).commands:
        shown = CliRunner().invoke(app, [name, "--help"], prog_name="fairpick").output
        sections.append(f"## {name}\n\n```text\n{shown}```\n")
    return markdown.replace("<!-- commands -->", "\n".join(sections))


def on_page_content(html, **_):
    """Docstrings refer to names in numpydoc's way, which Markdown does not know."""
    return re.sub(r":(attr|class|func|meth|mod):(?=<code>)", "", html)
