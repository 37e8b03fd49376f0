# Reads a matplotlib figure as E2B's `chart`. jupyter.py runs this in ipykernel, in a namespace of its own.
# Axes that one kind of chart cannot show whole are of the type "unknown", and never a part of what they hold.
import json, math, re, sys

from IPython import get_ipython
from IPython.core.formatters import BaseFormatter

MOST_POINTS = 100_000
MOST_JSON = 4 << 20
UNIT = re.compile(r"\s\((.*?)\)|\[(.*?)\]")


class Unknown(Exception):
    pass


def need(holds):
    if not holds:
        raise Unknown


def all_are(artists, *kinds):
    return all(type(artist).__name__ in kinds for artist in artists)


def scale_of(axis):
    """Returns E2B's name for it, and a function from a position on the axis to what that stands for."""
    converter = axis.get_converter() if hasattr(axis, "get_converter") else axis.converter
    kind = type(converter).__name__
    if kind == "StrCategoryConverter":
        names = {tick: label.get_text() for tick, label in zip(axis.get_ticklocs(), axis.get_ticklabels())}
        return "categorical", lambda at: names[at]
    if kind == "PeriodConverter":
        period = sys.modules["pandas"].Period
        return "datetime", lambda at: period(ordinal=int(at), freq=axis.axes.freq).to_timestamp().isoformat()
    if "Date" in kind:
        return "datetime", lambda at: sys.modules["matplotlib.dates"].num2date(at).isoformat()
    need(converter is None)
    return axis.get_scale(), float


def name_of(artist, fallback):
    label = artist.get_label()
    return label if label and not label.startswith("_") else fallback


def labels_of(x_axis, y_axis):
    fields = {}
    for name, axis in ("x", x_axis), ("y", y_axis):
        label = axis.get_label_text()
        unit = UNIT.search(label)
        fields[name + "_label"] = label or None
        fields[name + "_unit"] = unit and (unit[1] or unit[2])
    return fields


def point_chart(axes, kind, series):
    need(sum(len(points) for _, points in series) <= MOST_POINTS)
    chart = {"type": kind, **labels_of(axes.xaxis, axes.yaxis), "elements": []}
    read = {}
    for name, axis in ("x", axes.xaxis), ("y", axes.yaxis):
        chart[name + "_scale"], read[name] = scale_of(axis)
        chart[name + "_ticks"] = [read[name](tick) for tick in axis.get_ticklocs()]
        chart[name + "_tick_labels"] = [label.get_text() for label in axis.get_ticklabels()]
    for label, points in series:
        drawn = [(x, y) for x, y in points.tolist() if None not in (x, y) and math.isfinite(x + y)]
        chart["elements"].append({"label": label, "points": [[read["x"](x), read["y"](y)] for x, y in drawn]})
    return chart


def bar_chart(axes):
    groups = axes.containers
    need(all_are(groups, "BarContainer") and sum(map(len, groups)) == len(axes.patches) <= MOST_POINTS)
    need(len({group.orientation for group in groups}) == 1)
    is_upright = groups[0].orientation == "vertical"
    along, across = (axes.xaxis, axes.yaxis) if is_upright else (axes.yaxis, axes.xaxis)
    need(scale_of(across)[1] is float)
    names = {tick: label.get_text() for tick, label in zip(along.get_ticklocs(), along.get_ticklabels())}
    has_names = all_are([along.get_major_locator()], "StrCategoryLocator", "FixedLocator")
    # Ticks that were placed but given no text name no bar.
    has_names &= all_are([along.get_major_formatter()], "StrCategoryFormatter", "FixedFormatter", "FuncFormatter")
    _, read = scale_of(along)
    elements = []
    ends = {}  # of the bars at each position
    for number, group in enumerate(groups):
        named = {}  # the position that each tick names
        for bar in group:
            middle = bar.get_x() + bar.get_width() / 2 if is_upright else bar.get_y() + bar.get_height() / 2
            value = float(bar.get_height() if is_upright else bar.get_width())
            if math.isfinite(value):
                # A value says nothing of where a bar starts, so it must stand on zero or on another.
                start = float(bar.get_y() if is_upright else bar.get_x())
                beneath = ends.setdefault(round(middle, 9), [])
                need(start == 0 or any(math.isclose(start, end, abs_tol=1e-12) for end in reversed(beneath)))
                beneath.append(start + value)
            if has_names:
                tick = min(names, key=lambda at: abs(at - middle))
                need(abs(tick - middle) < 0.5 and names[tick] and math.isclose(named.setdefault(tick, middle), middle))
                label = names[tick]
            else:
                label = f"{round(middle, 12):.12g}" if read is float else read(middle)
            if math.isfinite(value):
                elements.append({"label": label, "group": name_of(group, f"Group {number}"), "value": value})
    return {"type": "bar", **labels_of(along, across), "elements": elements}


def pie_chart(wedges):
    elements = [
        {"label": wedge.get_label(), "angle": round(float(wedge.theta2 - wedge.theta1), 4), "radius": float(wedge.r)}
        for wedge in wedges
    ]
    return {"type": "pie", "elements": elements}


def is_of_box_plot(line):
    """An older matplotlib gives its lines no label, and then only the outline of a box, plain or notched, tells."""
    points = line.get_xydata()
    return line.get_label() == "_nolegend_" or len(points) in (5, 11) and (points[0] == points[-1]).all()


def read_axes(axes):
    need(axes.name == "rectilinear" and not axes.images)
    need(not any(inset.has_data() for inset in axes.child_axes))
    need(all(artist.get_visible() for artist in [*axes.lines, *axes.collections, *axes.patches]))
    # A rule across the axes, such as axhline draws, is no data.
    lines = [line for line in axes.lines if line.get_transform() is axes.transData and len(line.get_xydata())]
    need([bool(lines), bool(axes.collections), bool(axes.patches)].count(True) == 1)
    if lines:
        need(not axes.containers and not any(map(is_of_box_plot, lines)))
        series = [(name_of(line, f"Line {i}"), line.get_xydata()) for i, line in enumerate(lines)]
        return point_chart(axes, "line", series)
    if axes.collections:
        need(all_are(axes.collections, "PathCollection"))
        need(all(dots.get_offset_transform() is axes.transData for dots in axes.collections))
        series = [(name_of(dots, f"Group {i}"), dots.get_offsets()) for i, dots in enumerate(axes.collections)]
        return point_chart(axes, "scatter", series)
    return pie_chart(axes.patches) if all_are(axes.patches, "Wedge") else bar_chart(axes)


def chart_of_axes(axes):
    try:
        chart = read_axes(axes)
    except Exception:
        chart = {"type": "unknown", "elements": []}
    return {**chart, "title": axes.get_title() or None}


def chart_of(figure):
    charts = [chart_of_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    if len(charts) <= 1:
        return charts[0]
    title = figure._suptitle.get_text() if figure._suptitle else None
    return {"type": "superchart", "title": title, "elements": charts}


class Charts(BaseFormatter):
    def __call__(self, value):
        try:
            need(isinstance(value, sys.modules["matplotlib.figure"].Figure))
            text = json.dumps(chart_of(value), allow_nan=False)
            return json.loads(text) if len(text) <= MOST_JSON else None
        except Exception:
            return None  # the image still shows it


shown = get_ipython().display_formatter
shown.formatters["application/x-chart+json"] = Charts(parent=shown)
