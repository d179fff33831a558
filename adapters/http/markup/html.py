"""HTML as Markdown."""

# The converter takes these for inline tags, and so joins their words to their neighbours'.
_BLOCKS = "address aside center details fieldset figure footer form header legend main nav option summary"


def from_html(html: str) -> str:
    from bs4 import BeautifulSoup, ParserRejectedMarkup
    from markdownify import MarkdownConverter

    converter = MarkdownConverter(heading_style="atx", bullets="-", escape_asterisks=False, escape_underscores=False)
    try:
        # With no last newline, the parser warns of text that looks like a URL, and drops the & of a closing "R&D".
        soup = BeautifulSoup(f"{html}\n", "html.parser")
    except ParserRejectedMarkup:
        return html
    for block in soup.find_all(_BLOCKS.split()):
        block.name = "div"
    try:
        return str(converter.convert_soup(soup)).strip()
    except (RecursionError, TypeError, ValueError):  # It recurses, and trips on odd tag names and numbers.
        return soup.get_text(" ").strip()
