"""The text of Word and Excel files. No macro or formula is run, and no link is followed."""

from threatweave.domain.documents import EXCEL, OLD_EXCEL, WORD, ParsedText
from threatweave.domain.errors import BadInputError
from threatweave.ingest.archives import Archive, Unpacked
from threatweave.ingest.office.excel import parse_workbook
from threatweave.ingest.office.old_excel import parse_old_workbook
from threatweave.ingest.office.package import Package
from threatweave.ingest.office.word import parse_word
from threatweave.ingest.sniffing import binary_type


def parse_office(data: bytes, unpacked: Unpacked) -> ParsedText:
    """The content decides which it is, since senders mix the types up."""
    content_type = binary_type(data)
    if content_type == OLD_EXCEL:
        return parse_old_workbook(data)
    if content_type not in (WORD, EXCEL):
        raise BadInputError("the content is not a Word or Excel file")
    package = Package(Archive(data, unpacked))
    return package.described(
        parse_word(package) if content_type == WORD else parse_workbook(package)
    )
