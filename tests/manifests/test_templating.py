import html
import json
import subprocess
from urllib.request import urlopen

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from jinja2 import UndefinedError

from provision.templating import _environment
from tests.support.dapr_plan import HOSTILE
from tests.support.programs import require

SUFFIXES = [".yaml", ".conf", ".md", ".env", ".html"]


def fill(suffix, source, **values):
    return _environment(suffix).from_string(source).render(values)


@given(st.text() | st.just(HOSTILE))
def test_any_text_comes_back_from_yaml(text):
    assert yaml.safe_load(fill(".yaml", "key: {{ text }}", text=text)) == {"key": text}


def test_the_server_reads_text_back_from_its_config(tmp_path):
    text = 'a"\n} $HOME \\u0041 \\b \x08\x0c\x1b é # //'
    source = (
        "listen: '127.0.0.1:-1'\nports_file_dir: {{ folder }}\nserver_metadata: {{ metadata }}\nhttp: '127.0.0.1:-1'"
    )
    (tmp_path / "nats.conf").write_text(fill(".conf", source, folder=str(tmp_path), metadata={"note": text}))
    with subprocess.Popen([require("nats-server"), "-c", tmp_path / "nats.conf"], stderr=subprocess.PIPE) as server:
        try:
            url = next(line.split()[-1].decode() for line in server.stderr if b"Starting http monitor" in line)
            assert json.load(urlopen(f"http://{url}/varz"))["metadata"] == {"note": text}
        finally:
            server.kill()


def test_markup_in_a_page_stays_text():
    text = '<script>alert("&\'")</script>'
    page = fill(".html", "{{ text }}", text=text)
    assert not set("<>\"'") & set(page) and html.unescape(page) == text


def test_a_markdown_cell_cannot_end_its_row_or_make_a_link():
    assert fill(".md", "| {{ text }} |", text="a|b\n[c](d) <e> *") == r"| a\|b \[c\](d) \<e\> \* |"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_missing_value_is_an_error(suffix):
    with pytest.raises(UndefinedError):
        fill(suffix, "{{ missing }}")


def test_verbatim_text_is_not_quoted_twice():
    assert fill(".yaml", "{% macro m(x) %}k: {{ x }}{% endmacro %}{{ m('v') | verbatim }}") == 'k: "v"'
