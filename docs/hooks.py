"""What MkDocs needs to build the reference pages from the code."""

import re

import typer.main
from typer.testing import CliRunner

from fairpick.cli import app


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
