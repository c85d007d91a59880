import pytest

from fairpick.web.guide import render_guide

AWAY = 'target="_blank" rel="noopener noreferrer"'


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("Say **yes**", "Say <strong>yes</strong>"),
        ("<script>a</script>", "&lt;script&gt;a&lt;/script&gt;"),
        ("[a](https://example.org)", f'<a href="https://example.org" {AWAY}>a</a>'),
        ("[a](JavaScript:go)", "[a](JavaScript:go)"),
        ("[a](owner)", "<a>a</a>"),
        ("![a <b>](https://example.org/a.png)", "a &lt;b&gt;"),
        ("![a](data:image/png;base64,AAAA)", '<img src="data:image/png;base64,AAAA" alt="a" />'),
    ],
)
def test_a_guide_runs_nothing_and_loads_nothing(markdown, html):
    assert render_guide(markdown) == f"<p>{html}</p>\n"
