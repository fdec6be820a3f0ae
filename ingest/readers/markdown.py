"""The prose of a Markdown document."""

import re
from collections.abc import Sequence
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

_PARSER = MarkdownIt("commonmark").enable("table")
_CODE = re.compile(r"<(script|style|pre)\b.*?</\1>", re.IGNORECASE | re.DOTALL)
_FRONT_MATTER = re.compile(r"---\r?\n.*?\n---\r?\n", re.DOTALL)
_BLOCK_TAG = re.compile(r"</?(p|div|li|td|th|h\d|summary)\b", re.IGNORECASE)


def heading_and_prose(markdown: str) -> tuple[str | None, str]:
    """The first heading, and each heading, paragraph, list item and table cell as a paragraph.

    Code blocks are left out.
    """
    parsed = _PARSER.parse(markdown)
    blocks = (
        _PARSER.parseInline(_CODE.sub("", block.content))[0] if block.type == "html_block" else block
        for block in parsed
    )
    prose = "\n\n".join(filter(None, (_text(block.children or ()) for block in blocks)))
    # CommonMark takes the closing dashes of front matter for the underline of a heading.
    body = front[0].count("\n") if (front := _FRONT_MATTER.match(markdown)) else 0
    headings = (
        _text(content.children or ())
        for block, content in pairwise(parsed)
        if block.type == "heading_open" and block.map and block.map[0] >= body
    )
    return next(headings, None), prose


def _text(parts: Sequence[Token]) -> str:
    return "".join(map(_shown, parts)).strip()


def _shown(part: Token) -> str:
    if part.type in ("text", "code_inline"):
        return part.content
    if _BLOCK_TAG.match(part.content):
        return "\n\n"
    return " " if part.type.endswith("break") or part.content.lower().startswith("<br") else ""
