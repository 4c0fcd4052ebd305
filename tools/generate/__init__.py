"""The files that are written from the code: `python -m tools.generate` brings them up to date."""

from pathlib import Path

from tools.generate import metrics_page, settings_page

ROOT = Path(__file__).parents[2]
FILES = {
    "docs/settings.md": settings_page.render,
    "docs/metrics.md": metrics_page.render,
}
