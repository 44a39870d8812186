"""The page as a tree of elements. Text is only ever a leaf of it, so it cannot become markup."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

Row = list[Element | str]


def tag(name: str, /, *children: Element | str, **attributes: object) -> Element:
    """In attributes' names, `class_` is class and `text_anchor` is text-anchor."""
    element = Element(name)
    for key, value in attributes.items():
        text = f"{value:.2f}" if isinstance(value, float) else str(value)
        element.set(key.rstrip("_").replace("_", "-"), text)
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def section(title: str, *children: Element) -> Element:
    return tag("section", tag("h2", title), *children)


def figure(title: str, content: Element, caption: str = "") -> Element:
    return tag("figure", tag("h3", title), content, *([tag("figcaption", caption)] * bool(caption)))


def note(text: str) -> Element:
    return tag("p", text, class_="note")


def figures(*children: Element) -> Element:
    return tag("div", *children, class_="figures")


def table(
    header: Sequence[str], rows: Sequence[Sequence[Element | str]], kind: str = ""
) -> Element:
    """Each row starts with its name. A cell is text, or a ready `td`."""

    def cell(content: Element | str) -> Element:
        return tag("td", content) if isinstance(content, str) else content

    head = tag("tr", *(tag("th", name, scope="col") for name in header))
    body = (tag("tr", tag("th", name, scope="row"), *map(cell, rest)) for name, *rest in rows)
    return tag(
        "div", tag("table", tag("thead", head), tag("tbody", *body), class_=kind), class_="wide"
    )


def bar(share: float) -> Element:
    width = 100 * float(np.clip(share, 0, 1))
    return tag("td", tag("div", style=f"width:{width:.1f}%"), class_="bar")


def shown(value: object, longest: int = 80) -> str:
    """A name, label or cell, short enough for a table, with nothing invisible in it."""
    if isinstance(value, float):
        return number(value)
    text = "(missing)" if value is None else str(value)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z.4g}"
