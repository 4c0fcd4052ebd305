"""Just enough of Grafana's dashboard format."""

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
COLUMNS = 24


def _panel(kind, title, description, queries, defaults, options, *, width, height, instant):
    """`queries` maps each legend to its expression."""
    targets = [
        {
            "refId": chr(ord("A") + i),
            "datasource": DATASOURCE,
            "expr": expression,
            "legendFormat": legend,
            "instant": instant,
            "range": not instant,
        }
        for i, (legend, expression) in enumerate(queries.items())
    ]
    return {
        "type": kind,
        "title": title,
        "description": description,
        "gridPos": {"w": width, "h": height},
        "datasource": DATASOURCE,
        "targets": targets,
        "fieldConfig": {"defaults": defaults, "overrides": []},
        "options": options,
    }


def _colours(base, *steps):
    rest = [{"value": value, "color": colour} for value, colour in steps]
    return {
        "color": {"mode": "thresholds"},
        "thresholds": {"mode": "absolute", "steps": [{"value": None, "color": base}, *rest]},
    }


NEUTRAL = _colours("text")
BAD_IF_ANY = _colours("green", (1, "red"))
NOTABLE_IF_ANY = _colours("green", (1, "orange"))
BAD_IF_NONE = _colours("red", (1, "green"))
_LATEST = {"reduceOptions": {"calcs": ["lastNotNull"], "fields": "", "values": False}}


def figure(title, description, query, unit="short", colours=NEUTRAL, width=4):
    defaults = {"unit": unit, **colours}
    options = {**_LATEST, "colorMode": "value", "graphMode": "none", "textMode": "value"}
    size = {"width": width, "height": 4}
    return _panel(
        "stat", title, description, {title: query}, defaults, options, **size, instant=True
    )


def chart(title, description, queries, unit="short", width=8):
    defaults = {"unit": unit, "min": 0, "custom": {"fillOpacity": 10, "showPoints": "never"}}
    options = {
        "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom"},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    size = {"width": width, "height": 8}
    return _panel(
        "timeseries", title, description, queries, defaults, options, **size, instant=False
    )


def ranking(title, description, queries, width=8):
    defaults = {"unit": "short", "min": 0, "decimals": 0, **_colours("blue")}
    options = {**_LATEST, "orientation": "horizontal", "displayMode": "basic"}
    size = {"width": width, "height": 8}
    return _panel("bargauge", title, description, queries, defaults, options, **size, instant=True)


def variable(name, label, query, **more):
    return {
        "type": "query",
        "name": name,
        "label": label,
        "datasource": DATASOURCE,
        "query": query,
        "refresh": 2,  # whenever the time range changes
        "sort": 1,
        **more,
    }


def laid_out(rows):
    """Places each row's panels under its title, from left to right."""
    placed, x, y, bottom = [], 0, 0, 0
    for title, panels in rows.items():
        heading = {"type": "row", "title": title, "gridPos": {"w": COLUMNS, "h": 1}}
        for panel in (heading | {"collapsed": False, "panels": []}, *panels):
            size = panel["gridPos"]
            if x + size["w"] > COLUMNS:
                x, y = 0, bottom
            placed.append({"id": len(placed) + 1, **panel, "gridPos": {"x": x, "y": y, **size}})
            x, bottom = x + size["w"], max(bottom, y + size["h"])
    return placed
