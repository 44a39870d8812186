"""Small SVG charts, so that the report needs no plotting library and its text is the browser's."""

import math
from collections.abc import Callable
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from neurolet.report.markup import tag

WIDTH = 360
HEIGHT = 250
LEFT = 62
RIGHT = 340
TOP = 12
BOTTOM = 208
COLOURS = ("#1f6fb2", "#d9730d", "#2a9165", "#a24d9e", "#6b7280")


class Axis:
    """Maps the range of some values onto pixels from `start` to `stop`."""

    def __init__(self, values: ArrayLike, start: int, stop: int) -> None:
        finite = np.asarray(values, float).ravel()
        finite = finite[np.isfinite(finite)]
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
        margin = (high - low) * 0.03 if high - low > 1e-12 * abs(high) else abs(high) * 0.1 or 1.0
        self.ends = (low - margin, high + margin)
        self.pixels = (start, stop)

    def __call__(self, values: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(values, float), self.ends, self.pixels)

    def ticks(self) -> list[tuple[float, str]]:
        """Three to six round values, each with just enough digits."""
        low, high = self.ends
        power = math.floor(math.log10((high - low) / 6))
        step = next(s * 10.0**power for s in (1, 2, 5, 10) if s * 10.0**power >= (high - low) / 6)
        values = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
        if 1e-4 <= step < 1e3:
            return [
                (value, f"{value:z.{max(0, -math.floor(math.log10(step)))}f}") for value in values
            ]
        units = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
        size, suffix = next((unit for unit in units if unit[0] <= step * 10 < 1e13), (1, ""))
        return [(v, f"{v / size:z.9g}{suffix}" if v else "0") for v in values]


class Chart:
    """Axes that hold the values `xs` and `ys`. Draw on it, then take `svg`."""

    def __init__(
        self,
        xs: ArrayLike,
        ys: ArrayLike,
        x_name: str,
        y_name: str,
        x_text: Callable[[float], str] | None = None,
    ) -> None:
        self.x = Axis(xs, LEFT, RIGHT)
        self.y = Axis(ys, BOTTOM, TOP)
        self.svg = picture(WIDTH, HEIGHT, f"{y_name} against {x_name}")
        for value, text in self.y.ticks():
            y = self.y(value)
            self._add("line", x1=LEFT, x2=RIGHT, y1=y, y2=y, class_="grid")
            self._add("text", text, x=LEFT - 6, y=y + 4, text_anchor="end")
        ticks = [(v, x_text(v) if x_text else text) for v, text in self.x.ticks()]
        for value, text in ticks[:: 1 if max(len(text) for _, text in ticks) < 8 else 2]:
            x = self.x(value)
            self._add("line", x1=x, x2=x, y1=TOP, y2=BOTTOM, class_="grid")
            self._add("text", text, x=x, y=BOTTOM + 15, text_anchor="middle")
        self._add("text", x_name, x=(LEFT + RIGHT) / 2, y=HEIGHT - 6, text_anchor="middle")
        turned = f"translate(11 {(TOP + BOTTOM) // 2}) rotate(-90)"
        self._add("text", y_name, transform=turned, text_anchor="middle")

    def line(self, xs: ArrayLike, ys: ArrayLike, series: int = 0) -> "Chart":
        pixels = np.column_stack([self.x(xs), self.y(ys)]).round(1)
        pixels = pixels[np.isfinite(pixels).all(axis=1)]
        moved = np.diff(pixels, axis=0, prepend=-1).any(axis=1)
        points = " ".join(f"{x},{y}" for x, y in pixels[moved])
        return self._add("polyline", points=points, stroke=COLOURS[series], class_="line")

    def guide(self, xs: ArrayLike, ys: ArrayLike) -> "Chart":
        x1, x2 = self.x(xs)
        y1, y2 = self.y(ys)
        return self._add("line", x1=x1, x2=x2, y1=y1, y2=y2, class_="guide")

    def dots(
        self, xs: ArrayLike, ys: ArrayLike, radii: ArrayLike = 3.0, series: int = 0
    ) -> "Chart":
        for x, y, r in np.broadcast(self.x(xs), self.y(ys), radii):
            self._add("circle", cx=x, cy=y, r=r, fill=COLOURS[series])
        return self

    def columns(self, lows: ArrayLike, highs: ArrayLike, heights: ArrayLike) -> "Chart":
        for left, right, top in np.broadcast(self.x(lows), self.x(highs), self.y(heights)):
            size = {"width": max(right - left - 0.5, 0.5), "height": self.y(0) - top}
            self._add("rect", x=left, y=top, **size, fill=COLOURS[0])
        return self

    def _add(self, name: str, *text: str, **attributes: object) -> "Chart":
        self.svg.append(tag(name, *text, **attributes))
        return self


def picture(width: int, height: int, description: str) -> Element:
    return tag("svg", viewBox=f"0 0 {width} {height}", role="img", aria_label=description)


def with_legend(chart: Chart, names: list[str]) -> Element:
    """`names[i]` is series i."""
    keys = (
        tag("span", tag("i", style=f"background:{colour}"), name)
        for name, colour in zip(names, COLOURS, strict=False)
    )
    return tag("div", chart.svg, tag("p", *keys, class_="legend"))
