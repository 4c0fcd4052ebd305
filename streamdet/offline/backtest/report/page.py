"""Fills the report's template."""

from importlib.resources import files

import jinja2

from streamdet.offline.backtest import wording
from streamdet.offline.backtest.replay import Replay
from streamdet.offline.backtest.report.centre_map import draw_map
from streamdet.offline.backtest.report.drawing import INCIDENTS, as_address, styled
from streamdet.offline.backtest.report.evidence import Evidence
from streamdet.offline.backtest.report.timeline import draw_timeline
from streamdet.offline.backtest.summary import Summary
from streamdet.service.terminal import printable

INCIDENT_ROWS = 8


def render_page(input_name: str, replay: Replay, summary: Summary, evidence: Evidence) -> str:
    timeline = picture = centre_map = None
    if evidence.normal.points or evidence.outliers.points:
        with styled():
            timeline = as_address(draw_timeline(summary, evidence))
            picture = draw_map(replay, evidence)
            centre_map = picture and as_address(picture.figure)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"count": "{:,}".format, "text": printable}
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=input_name,
        settings=replay.job.settings,
        fields=next(iter(replay.engines.values())).fields,
        summary=summary,
        quality=summary.quality(),
        incidents=summary.gravest_incidents(INCIDENT_ROWS),
        colours=INCIDENTS,
        evidence=evidence,
        timeline=timeline,
        picture=picture,
        centre_map=centre_map,
        wording=wording,
    )
