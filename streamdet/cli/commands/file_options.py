"""The options of the commands that read a file."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from streamdet.ingest.files.chunks import Spelling


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


FILE_HELP = (
    "CSV, TSV, JSON, JSON Lines, Parquet, .npy or .npz, gzipped or not; - reads standard input."
)
DOUBT_PANEL = "Where a file is ambiguous"

Decimal = Annotated[
    DecimalMark | None,
    typer.Option(help="The decimal mark, as in 1,234.", rich_help_panel=DOUBT_PANEL),
]
Dates = Annotated[
    DateOrder | None,
    typer.Option(help="The order in dates like 01/02/2026.", rich_help_panel=DOUBT_PANEL),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="FIELD", help="Leave this field out. Repeat it, or use commas."),
]


def spelling_from(decimal: DecimalMark | None, dates: DateOrder | None) -> "Spelling":
    from streamdet.ingest.files.chunks import Spelling

    marks = {DecimalMark.POINT: ".", DecimalMark.COMMA: ",", None: None}
    return Spelling(marks[decimal], None if dates is None else dates == DateOrder.DAY_FIRST)


def input_flags(key: str | None, time: str | None, ignore: list[str] | None) -> dict[str, object]:
    ignored = [name.strip() for names in ignore or () for name in names.split(",")]
    return {"input.key": key, "input.time": time, "input.ignore": ignored or None}
