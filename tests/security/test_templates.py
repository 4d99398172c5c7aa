"""Template files: what the real engines do with them, and that findings follow their changes."""

import json
import random

import jinja2
import pytest
from django.template import Context, Engine

from liftls.analyses.taint.templates.outputs import text_outputs
from support import LIFTLS, ask, write
from wire import Wire

VIEW = """\
from flask import render_template, request

def view():
    return render_template("page.html", name=request.args["name"])
"""
PAGE, PART = "templates/page.html", "templates/part.html"
FILES = {"app.py": VIEW, PAGE: '<h1>\n{% include "part.html" %}</h1>', PART: "<p>\n  {{ name|safe }}"}
MARKUP = "<img src=x>"


@pytest.mark.parametrize(
    "text",
    [
        "{{ v }}",
        "{{ v|safe }}",
        "{{ v|e|safe }}",
        "{{ v|safe|e }}",
        "{{ v|safe|forceescape }}",
        "{{ v|trim|safe }}",
        "{{ ('a' ~ v)|safe }}",
        "{{ 'a'|safe if v else 'b' }}",
        "{{ missing|default(v)|safe }}",
        "{{ v|length|safe }}",
        "{{ v|tojson }}",
        "{% autoescape false %}{{ v }}{% endautoescape %}",
        "{% autoescape false %}{% endautoescape %}{{ v }}",
        "{% set w = v %}{{ w|safe }}",
        "{% set v = 1 %}{{ v|safe }}",
        "{% for w in [v] %}{{ w|safe }}{% endfor %}",
        "{% macro m(w) %}{{ w|safe }}{% endmacro %}{{ m(v) }}",
        "{% macro m(w) %}{{ w|safe }}{% endmacro %}{{ m(1) }}",
        "{% raw %}{{ v|safe }}{% endraw %}",
        "{# {{ v|safe }} #}",
    ],
)
def test_an_output_is_found_where_jinja_writes_markup(text):
    page = jinja2.Environment(autoescape=True).from_string(text).render(v=MARKUP)
    assert any(output.term.variable == "v" for output in text_outputs(text, True)) == (MARKUP in page)


@pytest.mark.parametrize(
    "text",
    [
        "{{ v|safe }}",
        "{{ v|lower|safe }}",
        "{{ v|force_escape|safe }}",
        "{{ missing|default:v|safe }}",
        "{{ v|escapejs|safe }}",
        "{% autoescape off %}{{ v }}{% endautoescape %}",
        "{% autoescape off %}{{ v|escape }}{% endautoescape %}",
        "{% with w=v %}{{ w|safe }}{% endwith %}",
        "{% with v as w %}{{ w|safe }}{% endwith %}",
        "{% firstof missing v|safe %}",
        "{% comment %}{{ v|safe }}{% endcomment %}",
        "{% verbatim %}{{ v|safe }}{% endverbatim %}",
    ],
)
def test_an_output_is_found_where_django_writes_markup(text):
    page = Engine().from_string(text).render(Context({"v": MARKUP}, use_l10n=False, use_tz=False))
    assert any(output.term.variable == "v" for output in text_outputs(text, True)) == (MARKUP in page)


def test_any_text_is_read_without_an_error():
    pieces = [
        *[
            "{{",
            "}}",
            "{%",
            "%}",
            "{#",
            "#}",
            "v",
            "|",
            "safe",
            "(",
            ")",
            "[",
            "]",
            ".",
            ",",
            ":",
            "=",
            '"',
            "'",
            "<",
            ">",
            "<script>",
            "</script>",
            "<a",
            "href=",
            "if",
            "else",
            "for",
            "in",
        ],
        *(
            "{% block a %}",
            "{% endblock %}",
            "{% macro m(v) %}",
            "{% endmacro %}",
            "{{ m(v) }}",
            "{% endif %}",
        ),
    ]
    chance = random.Random(1)
    texts = [" ".join(chance.choices(pieces, k=chance.randrange(60))) for _ in range(400)]
    assert sum(len(text_outputs(text, True)) for text in texts)


def places(root):
    holes = ask(root, "check", "--select", "security")["holes"]
    return [evidence["location"] for hole in holes for evidence in hole["evidence"]]


def test_the_evidence_lies_in_the_templates_and_the_cache_follows_them(tmp_path):
    write(tmp_path, FILES)
    assert places(tmp_path)[-2:] == [f"{PAGE}:2:1", f"{PART}:2:3"]
    write(tmp_path, {PART: "{{ name|safe }}"})
    assert places(tmp_path)[-1] == f"{PART}:1:1"
    (tmp_path / PART).unlink()
    assert places(tmp_path) == []
    write(tmp_path, {PART: "{{ name|safe }}"})
    assert places(tmp_path)


@pytest.mark.parametrize("data", [b"\xef\xbb\xbf<p>\r\n  {{ name|safe }}", b"<p>\xe9\r  {{ name|safe }}"])
def test_a_template_is_read_whatever_its_line_ends_and_accents(tmp_path, data):
    (write(tmp_path, FILES) / PART).write_bytes(data)
    assert places(tmp_path)[-1] == f"{PART}:2:3"


def test_templates_that_include_each_other_come_to_an_end(tmp_path):
    both = '{% include "page.html" %}{% include "part.html" %}' * 3
    assert places(write(tmp_path, {**FILES, PAGE: both, PART: both + "{{ name|safe }}"}))


def test_the_editor_points_into_a_template_and_follows_its_changes(tmp_path):
    def until(is_flawed):
        def matches(message):
            params = message.get("params", {})
            return params.get("uri") == view and ('"xss"' in json.dumps(params)) == is_flawed

        return wire.wait(matches)["params"]["diagnostics"]

    view, part = ((write(tmp_path, FILES) / name).as_uri() for name in ("app.py", PART))
    with Wire([*LIFTLS, "server"]) as wire:
        capabilities = {"textDocument": {"publishDiagnostics": {"relatedInformation": True}}}
        wire.request("initialize", params={"rootUri": tmp_path.as_uri(), "capabilities": capabilities})
        wire.send(method="initialized", params={})
        document = {"uri": view, "languageId": "python", "version": 1, "text": VIEW}
        wire.send(method="textDocument/didOpen", params={"textDocument": document})
        last = until(is_flawed=True)[0]["relatedInformation"][-1]["location"]
        assert (last["uri"], last["range"]["start"]) == (part, {"line": 1, "character": 2})

        write(tmp_path, {PART: "{{ name }}"})
        wire.send(method="workspace/didChangeWatchedFiles", params={"changes": [{"uri": part, "type": 2}]})
        assert "xss" not in [diagnostic["code"] for diagnostic in until(is_flawed=False)]
