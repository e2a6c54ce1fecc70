"""The text of an Excel 97 .xls file, laid out as that of an .xlsx file is."""

import io
from typing import Any

from threatweave.domain.documents import ParsedText
from threatweave.domain.errors import BadInputError
from threatweave.ingest.decoding import without_surrogates
from threatweave.ingest.draft import Draft
from threatweave.ingest.office.cells import date_text, number_text


def parse_old_workbook(data: bytes) -> ParsedText:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), ragged_rows=True)
    except MemoryError:
        raise
    except Exception as error:  # Damage raises errors of any kind.
        if "encrypted" in str(error):
            raise BadInputError("the Word or Excel file needs a password", "unsupported") from None
        raise BadInputError("the Word or Excel file is damaged") from None

    def text(cell: Any) -> str:
        match cell.ctype:
            case xlrd.XL_CELL_DATE:
                return date_text(cell.value, from_1904=bool(book.datemode))
            case xlrd.XL_CELL_NUMBER:
                return number_text(float(cell.value))
            case xlrd.XL_CELL_BOOLEAN:
                return str(bool(cell.value)).upper()
        return without_surrogates(cell.value) if cell.ctype == xlrd.XL_CELL_TEXT else ""

    draft = Draft()
    for sheet in book.sheets():
        draft.add_gap()
        draft.add_line([sheet.name])
        for row in sheet.get_rows():
            draft.add_row(map(text, row))
    return draft.result()
