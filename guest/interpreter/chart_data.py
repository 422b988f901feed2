"""Reads the data back out of a Matplotlib figure, so that a client can draw it its own way."""

from __future__ import annotations

import re
from typing import Any

Chart = dict[str, Any]
MOST_POINTS = 30_000


def of_figure(figure: Any) -> Chart | None:
    charts = [of_axes(axes) for axes in figure.axes]
    if len(charts) > 1:
        return {"type": "superchart", "title": figure.get_suptitle() or None, "elements": charts}
    return charts[0] if charts else None


def of_axes(axes: Any) -> Chart:
    for read in (read_pie, read_bars, read_boxes, read_lines, read_scatter):
        if (chart := read(axes)) and chart["elements"]:
            return {"title": axes.get_title() or None, **chart}
    return {"type": "unknown", "title": axes.get_title() or None, "elements": []}


def of_class(artists: Any, name: str) -> list[Any]:
    return [artist for artist in artists if type(artist).__name__ == name]


def label_of(artist: Any, otherwise: str) -> str:
    label = artist.get_label() or "_"
    return otherwise if label.startswith("_") else label  # Matplotlib's mark for "unnamed".


def captions(axes: Any) -> Chart:
    """The axes' labels, and the units in them: "Time (s)" or "Time [s]"."""
    chart: Chart = {}
    for name, label in (("x", axes.get_xlabel()), ("y", axes.get_ylabel())):
        unit = re.search(r"[(\[](.+?)[)\]]\s*$", label)
        chart |= {f"{name}_label": label or None, f"{name}_unit": unit and unit[1]}
    return chart


def tick_label_at(axis: Any, position: float) -> str:
    """That of the nearest tick, where ticks name places. Otherwise the position itself."""
    if type(axis.get_major_formatter()).__name__ == "ScalarFormatter":
        return f"{position:g}"
    ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=False)
    return str(min(ticks, key=lambda tick: abs(tick[0] - position))[1].get_text())


def scale_of(axis: Any) -> str:
    converter = type(axis.get_converter()).__name__
    if "Date" in converter:
        return "datetime"
    return "categorical" if "Category" in converter else str(axis.get_scale())


def values_on(axis: Any, positions: Any) -> list[Any]:
    if len(positions) > MOST_POINTS:
        raise ValueError
    if scale_of(axis) == "datetime":
        from matplotlib.dates import num2date

        return [moment.isoformat() for moment in num2date(positions)]
    return [float(position) for position in positions]


def point_chart(axes: Any, kind: str, series: list[tuple[str, Any]]) -> Chart:
    chart = {"type": kind, **captions(axes), "elements": []}
    for label, points in series:
        xs, ys = values_on(axes.xaxis, points[:, 0]), values_on(axes.yaxis, points[:, 1])
        chart["elements"].append({"label": label, "points": list(zip(xs, ys, strict=True))})
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)) if series else ():
        chart[f"{name}_scale"] = scale_of(axis)
        chart[f"{name}_ticks"] = values_on(axis, axis.get_ticklocs())
        chart[f"{name}_tick_labels"] = [label.get_text() for label in axis.get_ticklabels()]
    return chart


def read_lines(axes: Any) -> Chart:
    lines = [line for line in axes.lines if line.get_transform() == axes.transData]  # No axhline.
    series = [(label_of(line, f"Line {i}"), line.get_xydata()) for i, line in enumerate(lines)]
    return point_chart(axes, "line", series)


def read_scatter(axes: Any) -> Chart:
    clouds = enumerate(of_class(axes.collections, "PathCollection"))
    series = [(label_of(cloud, f"Group {i}"), cloud.get_offsets()) for i, cloud in clouds]
    return point_chart(axes, "scatter", series)


def read_pie(axes: Any) -> Chart:
    slices = [
        {
            "label": wedge.get_label(),
            "angle": round(wedge.theta2 - wedge.theta1, 4),
            "radius": wedge.r,
        }
        for wedge in of_class(axes.patches, "Wedge")
    ]
    return {"type": "pie", "elements": slices}


def read_bars(axes: Any) -> Chart:
    bars = []
    for i, group in enumerate(of_class(axes.containers, "BarContainer")):
        upright = group.orientation == "vertical"
        for bar, value in zip(group, group.datavalues, strict=True):
            x, y = bar.get_center()
            label = tick_label_at(axes.xaxis, x) if upright else tick_label_at(axes.yaxis, y)
            bars.append({"label": label, "group": label_of(group, f"Group {i}"), "value": value})
    return {"type": "bar", **captions(axes), "elements": bars}


def read_boxes(axes: Any) -> Chart | None:
    """A box plot leaves only lines: for each box two whiskers, two caps, a median and outliers."""
    lines = [line.get_xydata() for line in axes.lines]
    if not of_class(axes.patches, "PathPatch"):  # Then each box's outline is a line too.
        lines = [line for i, line in enumerate(lines) if i % 7 or len(line) != 5]
    if len(lines) % 6 or any(len(line) != 2 for i, line in enumerate(lines) if i % 6 != 5):
        return None
    boxes = []
    for first in range(0, len(lines), 6):
        low, high, cap, _, median, outliers = lines[first : first + 6]
        along = int(cap[0, 1] == cap[1, 1])  # The coordinate that holds the values.
        if cap[0, along] != low[1, along]:
            return None
        box = {"label": tick_label_at(axes.xaxis if along else axes.yaxis, low[0, 1 - along])}
        box["first_quartile"], box["min"] = low[:, along]
        box["third_quartile"], box["max"] = high[:, along]
        boxes.append(box | {"median": median[0, along], "outliers": outliers[:, along]})
    return {"type": "box_and_whisker", **captions(axes), "elements": boxes}
