"""The prose of a formatted document: Markdown, HTML, PDF or DOCX. Code and struck-out text are left out."""

import io
import logging
import re
import zipfile
from itertools import accumulate

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.text.records import Document

MAX_UNPACKED_BYTES = 250_000_000  # of the XML in a DOCX file

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n[\w#\"'\[].*?\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_UNREAD = "head script style pre template noscript svg nav s del strike rt"
_BLOCKS = (
    "p, div, li, dt, dd, td, th, h1, h2, h3, h4, h5, h6, summary, blockquote, caption, figcaption, "
    "section, article, header, footer, aside, main, address, option, hr"
)
_PARAGRAPH = "\u2029"
_PDF_HYPHENS = re.compile("[\x02\ufffe](?:\r\n)?")  # PDFium's marks for a hyphen that ends a line

logger = logging.getLogger("kbzoo")


def from_markdown(markdown: str, name: str) -> Document:
    """The document `name`, without its front matter."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return from_html(parser.render(_FRONT_MATTER.sub("", markdown)), name)


def from_html(html: str, name: str) -> Document:
    """The document `name`, with a paragraph for each block. Its title is its first heading, or else `<title>`."""
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(html)
    title = tree.css_first("head > title")
    fallback = title.text() if title else ""
    tree.strip_tags(_UNREAD.split())
    for line_break in tree.css("br"):
        line_break.replace_with(" ")
    heading = tree.css_first("h1, h2, h3, h4, h5, h6")
    opening = heading.text() if heading else fallback
    for block in tree.css(_BLOCKS):
        block.insert_before(_PARAGRAPH)
        block.insert_after(_PARAGRAPH)
    paragraphs = (" ".join(paragraph.split()) for paragraph in tree.text().split(_PARAGRAPH))
    return Document(name, "\n\n".join(filter(None, paragraphs)), title=" ".join(opening.split()))


def from_pdf(content: bytes, name: str) -> Document:
    """The document `name`, with its pages."""
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(content) as pdf:
            pages = [_PDF_HYPHENS.sub("-\n", page.get_textpage().get_text_range()) + "\n" for page in pdf]
    except pypdfium2.PdfiumError as error:
        raise KbzooError(f"{name} cannot be read as a PDF: {error}") from error
    if blank := sum(page.isspace() for page in pages):
        logger.warning(
            "%s has no text on %d of its %d pages. A scan needs OCR first", name, blank, len(pages)
        )
    return _paged(name, pages)


def from_docx(content: bytes, name: str) -> Document:
    """The document `name` with tracked changes accepted, and with its pages if the file records where they end."""
    import docx

    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts if part.filename.endswith(".xml")) > MAX_UNPACKED_BYTES:
            raise KbzooError(f"{name} unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes")
        body = docx.Document(io.BytesIO(content)).element.body
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise KbzooError(f"{name} cannot be read as a DOCX file: {error}") from error
    # Word records where it last broke the pages. Other programs leave only the breaks that the author made.
    breaks = set(body.xpath(".//w:r[w:lastRenderedPageBreak]") or body.xpath('.//w:r[w:br/@w:type="page"]'))
    unread = set(body.xpath('.//w:r[w:rPr/w:strike[not(@w:val="0" or @w:val="false")]] | .//w:moveFrom/w:r'))
    pages: list[list[str]] = [[]]
    for element in body.iter("{*}p", "{*}r"):
        if element in breaks:
            pages.append([])
        if element not in unread:
            pages[-1].append("\n\n" if element.tag.endswith("}p") else element.text or "")
    texts = ["".join(page) for page in pages]
    return _paged(name, texts) if breaks else Document(name, texts[0])


def _paged(name: str, pages: list[str]) -> Document:
    return Document(name, "".join(pages), pages=list(accumulate(map(len, pages[:-1]), initial=0)))
