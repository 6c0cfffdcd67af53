"""Users' names show as typed, and do nothing."""

import csv
import re
from html.parser import HTMLParser
from io import BytesIO, StringIO

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.backends.backend_agg import RendererAgg
from PIL import Image
from rich.console import Console

from boostbench.reports.components import charts
from boostbench.reports.pages import run, table, terminal
from boostbench.reports.render import console, html, markdown
from boostbench.reports.render import figure as plots
from boostbench.reports.render.document import (
    Bullets,
    Code,
    Details,
    Document,
    Heading,
    Paragraph,
    Table,
)
from tests.reports.made_up import AWKWARD, many_models, results

NAMES = [*AWKWARD, "[red]x[/red] :smile:", "_a_ *b* `c` \\d", "![x](y) &amp; größe"]
TYPED = st.text("ab1 \\`*_[]()<>|~#$@:&;!-+.=\"'/", min_size=1, max_size=12).filter(
    lambda text: text == text.strip()
)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def as_github(source):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source))


def everywhere(text):
    blocks = [Heading(text), Paragraph(text), Bullets([text]), Code(text)]
    return [*blocks, Table([text, "b"], [[text, "c"]], text), Details(text, [])]


def named(name):
    made = results(*(many_models([name, "b"], engine, workload=name) for engine in ("local", name)))
    made.workloads[0].features = [f"column {name}"]
    return made


@given(TYPED)
@example("1. a")
@example("a\\|$b")
@example("---")
def test_any_text_survives_html_and_markdown(text):
    def read(text):
        blocks = everywhere(text)
        return Page(html.fragment(blocks)), as_github(markdown.render(Document("t", blocks)))

    for page, plain in zip(read(text), read("PLAIN"), strict=True):
        assert page.text == plain.text.replace("PLAIN", text)
        assert [t for t in page.tags if t != "code"] == [t for t in plain.tags if t != "code"]


@pytest.mark.parametrize("word", ["$x_1$", "@octocat", "#12", ":smile:", "https://example.com"])
def test_what_github_would_act_on_is_a_code_span(word):
    assert f"`{word}`" in markdown.render(Document("t", [Paragraph(f"see {word} here")]))


@pytest.mark.parametrize("name", AWKWARD)
def test_a_workload_column_group_and_engine_show_as_typed(name, tmp_path, monkeypatch):
    drawn = []
    draw_text = RendererAgg.draw_text

    def record(self, gc, x, y, text, prop, angle, ismath=False, mtext=None):
        drawn.append((text, ismath))
        draw_text(self, gc, x, y, text, prop, angle, ismath, mtext)

    monkeypatch.setattr(RendererAgg, "draw_text", record)
    run.write(named(name), tmp_path)

    page = Page((tmp_path / "report.html").read_text())
    github = as_github((tmp_path / "report.md").read_text())
    assert (page.tags.count("script"), github.tags.count("script")) == (1, 0)
    for text in page.text, github.text:
        assert f"{name}: the data" in text
        assert f"column {name}" in text
        assert f"local\n{name}\n" in text
    assert (name, False) in drawn
    assert (f"{name}: time to fit and predict", False) in drawn
    assert not any(ismath for _, ismath in drawn)
    with (tmp_path / "results.csv").open(newline="") as file:
        assert next(csv.DictReader(file))["workload"] == ("'=1+1" if name == "=1+1" else name)


@pytest.mark.parametrize("name", NAMES)
def test_the_terminal_shows_names_as_typed(name):
    screen = Console(file=StringIO(), width=200)
    terminal.show(named(name), screen)
    assert f"{name} · xgboost · 2 workers" in screen.file.getvalue()
    assert f"identical on local and {name}." in screen.file.getvalue()


def test_control_characters_are_spelled_out():
    document = Document("t", everywhere("a\x1b[2J\u202eb"))
    screen = Console(file=StringIO())
    console.render(document, screen)
    github = as_github(markdown.render(document)).text
    for text in screen.file.getvalue(), html.render(document), github:
        assert text.count(r"a\x1b[2J\u202eb") >= 8
        assert not re.search("[\x1b\u202e]", text)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_formulas_are_inert_in_csv_and_numbers_stay_numbers(name):
    written = table.as_csv([{name: name, "score": -1.5}]).decode()
    rows = list(csv.reader(StringIO(written, newline="")))
    assert rows == [[f"'{name}", "score"], [f"'{name}", "-1.5"]]


@pytest.mark.filterwarnings("error")
def test_a_legend_keeps_any_name():
    legends = []

    def draw(axes):
        charts.legend(axes, {name: charts.mark("o", "red") for name in ("_mine", "東京", "$\\x$")})
        legends.extend(text.get_text() for text in axes.figure.legends[0].get_texts())

    figure = plots.plot("t", "alt", draw)
    assert legends == ["_mine", "東京", "$\\x$"]
    assert Image.open(BytesIO(figure.png)).convert("RGB").getpixel((0, 0)) == (255, 255, 255)
