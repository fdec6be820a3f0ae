"""The prose of a Markdown document."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

_PARSER = MarkdownIt("commonmark").enable("table")
_CODE = re.compile(r"<(script|style|pre)\b.*?</\1>", re.IGNORECASE | re.DOTALL)
_BLOCK_TAG = re.compile(r"</?(p|div|li|td|th|h\d|summary)\b", re.IGNORECASE)


def without_markup(markdown: str) -> str:
    """Each heading, paragraph, list item and table cell as a paragraph. Code blocks are left out."""
    blocks = (
        _PARSER.parseInline(_CODE.sub("", block.content))[0] if block.type == "html_block" else block
        for block in _PARSER.parse(markdown)
    )
    return "\n\n".join(filter(None, (_text(block.children or ()) for block in blocks)))


def _text(parts: Sequence[Token]) -> str:
    return "".join(map(_shown, parts)).strip()


def _shown(part: Token) -> str:
    if part.type in ("text", "code_inline"):
        return part.content
    if _BLOCK_TAG.match(part.content):
        return "\n\n"
    return " " if part.type.endswith("break") or part.content.lower().startswith("<br") else ""
