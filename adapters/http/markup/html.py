"""HTML as Markdown."""


def from_html(html: str) -> str:
    from bs4 import BeautifulSoup, ParserRejectedMarkup
    from markdownify import MarkdownConverter

    converter = MarkdownConverter(heading_style="atx", bullets="-", escape_asterisks=False, escape_underscores=False)
    try:
        soup = BeautifulSoup(f"\n{html}", "html.parser")  # With no newline, it warns of text that looks like a URL.
    except ParserRejectedMarkup:
        return html
    try:
        return str(converter.convert_soup(soup)).strip()
    except (RecursionError, ValueError):  # The converter recurses, and trips on odd numbers in attributes.
        return soup.get_text(" ").strip()
