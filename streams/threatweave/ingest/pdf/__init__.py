"""The text of a PDF, rebuilt from where its glyphs stand.

`glyphs` and `drawings` read a page through PDFium. `lines` makes lines of the words, `margins`
takes the running ones away, `blocks` stacks the rest, `columns` and `flow` put the blocks in
order, and `writing` joins their lines, as `values` and `sentences` decide.
"""

from threatweave.ingest.pdf.document import parse_pdf

__all__ = ["parse_pdf"]
