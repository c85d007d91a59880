"""Fills the page of commands from their own help, so that the two cannot differ."""

import typer.main
from typer.testing import CliRunner

from fairpick.cli import app


def on_page_markdown(markdown, **_):
    if "<!-- commands -->" not in markdown:
        return markdown
    sections = []
    for name in typer.main.get_command(app).commands:
        shown = CliRunner().invoke(app, [name, "--help"], prog_name="fairpick").output
        sections.append(f"## {name}\n\n```text\n{shown}```\n")
    return markdown.replace("<!-- commands -->", "\n".join(sections))
