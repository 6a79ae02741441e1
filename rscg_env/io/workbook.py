"""The cell values of a workbook's sheets."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

lazy import python_calamine as calamine

from rscg_env.checks import validate_choice
from rscg_env.io.text import format_items, quote_value, read_bytes

type Rows = list[list[object]]
type Position = tuple[int, int]  # row and column, from 0

MAX_CELLS = 2**24
SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ODS_ELEMENT = re.compile(r"<table:(?:covered-)?table-(row|cell)(?=[ />])([^<>]*)>(?:\s*<text:p>([^<]*))?")


def check_cell_count(row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_CELLS:
        extent = f"this one extends to row {row_count:,} and column {column_count:,}"
        raise ValueError(f"too large: a table may hold at most {MAX_CELLS:,} cells, and {extent}")


def read_sheets(path: Path, requested: str | int | None) -> Iterator[tuple[Rows, list[str]]]:
    """Yield the rows of the `requested` sheet, by default of each visible one, with notes on the choice."""
    content = io.BytesIO(read_bytes(path))
    try:
        book = calamine.CalamineWorkbook.from_filelike(content)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        selected = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
        if requested is not None:
            numbered = {str(number): name for number, name in enumerate(names, 1) if str(number) not in names}
            selected = [numbered.get(str(requested)) or validate_choice("sheet", str(requested), names)]
        for name in selected:
            others = format_items(quote_value(other) for other in names if other != name)
            notes = [f"The sheet is {quote_value(name)}; --sheet picks another: {others}."] if others else []
            yield _read_rows(book, content, name), notes
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise ValueError(f"cannot open the workbook: {error}") from None


def _read_rows(book: calamine.CalamineWorkbook, content: io.BytesIO, name: str) -> Rows:
    """Return a sheet's rows, with an error cell as its code, and a merged range's value in each cell."""
    archive = zipfile.Path(content) if content.getvalue().startswith(b"PK") else None
    index, is_ods = book.sheet_names.index(name), bool(archive and (archive / "content.xml").exists())
    if archive and (archive / "xl/workbook.xml").exists():
        _check_xlsx_extent(archive, index)
    sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
    check_cell_count(*(last + 1 for last in sheet.end or (0, 0)))
    rows: Rows = [
        [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    ranges = _scan_ods_cells(archive, index, rows) if archive and is_ods else sheet.merged_cell_ranges
    for (top, left), (bottom, right) in ranges:
        if top < len(rows) and sum(cell != "" for cell in rows[top]) > 1:  # a title stays a single cell
            for row, column in product(rows[top : bottom + 1], range(len(rows[top]))[left : right + 1]):
                row[column] = rows[top][left]
    return rows


def _check_xlsx_extent(archive: zipfile.Path, index: int) -> None:
    """Check the cell limit before calamine allocates the bounding box of the sheet's non-empty cells."""
    sheet = ElementTree.XML((archive / "xl/workbook.xml").read_bytes()).findall(".//{*}sheet")[index]
    links = ElementTree.XML((archive / "xl/_rels/workbook.xml.rels").read_bytes())
    (link_id,) = (value for key, value in sheet.items() if key.endswith("}id"))
    target = {link.get("Id"): link.get("Target", "") for link in links}[link_id]
    row_count = column_count = 0
    with (archive / (target[1:] if target.startswith("/") else f"xl/{target}")).open("rb") as file:
        while chunk := file.read(1 << 22):
            addresses = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>(?!</c>)', chunk)
            for letters in {letters for letters, _ in addresses}:
                number = sum((code - 64) * 26**power for power, code in enumerate(reversed(letters)))
                column_count = max(column_count, number)
            row_count = max([row_count, *(int(digits) for _, digits in addresses)])
            check_cell_count(row_count, column_count)


def _scan_ods_cells(archive: zipfile.Path, index: int, rows: Rows) -> Iterator[tuple[Position, Position]]:
    """Yield the merged ranges and write the error cells into `rows`. For ODS, calamine reports neither."""
    sheet = re.split(r"<table:table[ >]", (archive / "content.xml").read_text("utf-8"))[index + 1]
    row = next_row = column = 0
    for tag, attributes, text in _ODS_ELEMENT.findall(sheet):
        counts = {key: int(count) for key, count in re.findall(r'number-(\w+-\w+)="(\d+)"', attributes)}
        if tag == "row":
            row, next_row, column = next_row, next_row + counts.get("rows-repeated", 1), 0
            continue
        if 'value-type="error"' in attributes and row < len(rows) and column < len(rows[row]):
            rows[row][column] = text if text.startswith("#") else "#VALUE!"
        height, width = counts.get("rows-spanned", 1), counts.get("columns-spanned", 1)
        if height * width > 1:
            yield (row, column), (row + height - 1, column + width - 1)
        column += counts.get("columns-repeated", 1)
