"""Instructions for labellers, from Markdown to HTML that runs nothing and loads nothing."""

from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

_LINKS = ("https://", "http://", "mailto:")


@lru_cache(maxsize=1)  # every open page asks for it every few seconds
def render_guide(markdown: str) -> str:
    """CommonMark with tables. Raw HTML stays text, and a linked picture is replaced by its description."""
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = parser.parse(markdown)
    for token in tokens:
        token.attrs.pop("style", None)  # a column's alignment, which the page's policy forbids
        token.children = token.children and [_confined(child) for child in token.children]
    return parser.renderer.render(tokens, parser.options, {})


def _confined(token: Token) -> Token:
    if token.type == "image" and not str(token.attrs["src"]).startswith("data:image/"):
        return Token("text", "", 0, content=token.content)
    if token.type == "link_open":
        is_kept = str(token.attrs["href"]).lower().startswith(_LINKS)
        token.attrs = {**token.attrs, "target": "_blank", "rel": "noopener noreferrer"} if is_kept else {}
    return token
