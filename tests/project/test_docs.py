"""The README's list of ops, the links between pages, and their code blocks."""

import functools
import itertools
import re

import pytest
from markdown_it import MarkdownIt

from mdriver.ops import ops_by_base_arg
from tests.support import ROOT
from tests.support.cases import OPS

README = (ROOT / "README.md").read_text()
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def ops_named_in(text):
    return {ops_by_base_arg()[name].name for name in re.findall(r"`(\w+)`", text)}


def test_the_readme_lists_every_op():
    table = re.search(r"^\| op \|.*?\n\n", README, re.M | re.S)[0]
    assert ops_named_in(" ".join(re.findall(r"^\| (.*?) \|", table, re.M))) == {op.name for op in OPS}


@functools.cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def anchors_of(page):
    """As GitHub makes them of headings."""
    titles = (text for opening, text in itertools.pairwise(tokens_of(page)) if opening.type == "heading_open")
    words = ("".join(part.content for part in title.children).lower() for title in titles)
    return {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in words}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_and_anchors_resolve(page):
    parts = (part for token in tokens_of(page) for part in token.children or ())
    links = [link for part in parts if (link := part.attrs.get("href") or part.attrs.get("src")) and ":" not in link]

    def resolves(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    assert not [link for link in links if not resolves(link)]


def test_no_code_block_has_been_wrapped_into_a_paragraph():
    paragraphs = ((page.name, token.content) for page in PAGES for token in tokens_of(page) if token.type == "inline")
    assert not [name for name, text in paragraphs if text.startswith("```")]
