"""The dashboard under Streamlit's `AppTest`, read as a viewer would read it."""

import json
from html.parser import HTMLParser
from urllib.parse import parse_qsl

import streamlit as st
from streamlit.testing.v1 import AppTest

from support.browser import CHECKOUT

APP = CHECKOUT / "dashboard/app.py"


class Element:
    def __init__(self, tag, attributes=()):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    @property
    def raw_text(self):
        return "".join(child if isinstance(child, str) else child.raw_text for child in self.children)

    @property
    def text(self):
        """Its words, with one space between any two pieces."""
        return " ".join(" ".join(child if isinstance(child, str) else child.text for child in self.children).split())

    def all(self, selector):
        """Descendants by `tag`, `.class` or `#id`; spaces chain them, as in CSS."""
        first, _, rest = selector.partition(" ")
        found = [element for element in self._descendants() if first in element._selectors()]
        return [inner for element in found for inner in element.all(rest)] if rest else found

    def one(self, selector):
        (element,) = self.all(selector)
        return element

    def texts(self, selector):
        return [element.text for element in self.all(selector)]

    def link(self, text):
        """The query of the first link with this text, or None if there is none."""
        links = (dict(parse_qsl(a.attributes["href"].removeprefix("?"))) for a in self.all("a") if a.text == text)
        return next(links, None)

    def _descendants(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child._descendants()

    def _selectors(self):
        classes = self.attributes.get("class", "").split()
        return self.tag, f"#{self.attributes.get('id')}", *(f".{name}" for name in classes)


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("")]

    def handle_starttag(self, tag, attributes):
        self.open[-1].children.append(element := Element(tag, attributes))
        if tag != "input":
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parse(html):
    parser = _Parser()
    parser.feed(html)
    (root,) = parser.open
    return root


def start(**query):
    app = AppTest.from_file(APP, default_timeout=60)
    app.query_params.update({name: str(value) for name, value in query.items()})
    return app


def refresh(app):
    """Run the app as its next refresh would, and return the page."""
    st.cache_resource.clear()
    assert not app.run().exception
    (screen,) = app.get("bidi_component")
    return parse(json.loads(screen.proto.json)["html"])


def view(**query):
    return refresh(start(**query))
