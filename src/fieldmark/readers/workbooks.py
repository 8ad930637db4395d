"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fieldmark.errors import InputError
from fieldmark.names import find, listing
from fieldmark.readers.heading import Row
from fieldmark.readers.layout import sheet_table
from fieldmark.readers.workbook_scan import Merge, scan_workbook
from fieldmark.tables.limits import check_size
from fieldmark.tables.table import Table


def read_sheets(path: Path, wanted: str | None, *, of_classes: bool) -> list[Table]:
    """The table on the `wanted` sheet, or on each visible sheet that has one."""
    from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

    ods_merges = scan_workbook(path) if zipfile.is_zipfile(path) else {}
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if wanted or sheet.visible == SheetVisibleEnum.Visible]
    if wanted:
        if (position := find([wanted], names)[0]) < 0:
            raise InputError(f"{path} has no sheet {listing([wanted], names)}. Choose from {listing(names)}.")
        names = [names[position]]
    tables, problems, cells = [], [], 0
    for name in names:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            merges = ods_merges.get(book.sheet_names.index(name), [])
        cells += sheet.height * sheet.width
        check_size(path, cells=cells)
        source = f"{path}#{name}" if len(sheets) > 1 else str(path)
        try:
            # Among several sheets, a long one need not be the class table.
            tables.append(
                sheet_table(_rows(sheet, merges), source, of_classes=of_classes and len(names) == 1)
            )
        except InputError as problem:
            problems.append(problem)
    if not tables:
        raise problems[0] if problems else InputError(f"{path} has no visible sheet. Unhide one.")
    return tables


def _rows(sheet: Any, merges: list[Merge]) -> Iterator[tuple[int, Row]]:
    """Numbered rows. A value merged down several rows belongs to each of them."""
    top, left = sheet.start or (0, 0)
    rows = sheet.to_python()
    for (first, column), (last, right) in merges:
        if column == right and first >= top and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return enumerate(rows, top + 1)
