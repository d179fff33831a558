import pytest
from hypothesis import given
from hypothesis import strategies as st

from overlay_adapters.http.markup import as_markdown

NAMES = {"U1": "Ann Lee", "C1": "ops"}


def node(kind, *content, **attrs):
    return {"type": kind, "content": [text(c) if isinstance(c, str) else c for c in content], "attrs": attrs}


def text(words, *marks):
    return {"type": "text", "text": words, "marks": list(marks)}


@pytest.mark.parametrize(
    ("slack", "markdown"),
    [
        ("<@U1> and <@U2> in <#C1|old> or <#C2|dev> <!here>", "@Ann Lee and @U2 in #ops or #dev @here"),
        (
            "<https://a.example/?x=1&amp;y=2|docs> <https://a.example>",
            "[docs](https://a.example/?x=1&y=2) https://a.example",
        ),
        ("&lt;@U1&gt; &amp;lt; &copy; <b>", "<@U1> &lt; &copy; <b>"),
        ("<!subteam^S1|@oncall> <!date^1^{date}|1 May>", "@oncall 1 May"),
    ],
)
def test_slack(slack, markdown):
    assert as_markdown(slack, "slack", NAMES) == markdown


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<h2>Hi</h2><p>max_rows &amp; <b>2*3</b></p><ul><li>a</li></ul>", "## Hi\n\nmax_rows & **2*3**\n\n- a"),
        ('<a href="https://a.example">docs</a><script>x()</script>', "[docs](https://a.example)"),
        ("https://a.example", "https://a.example"),
        ("<p>1 < 2 <i>open", "1 < 2 *open*"),
        ('<ol start="²"><li>odd', "odd"),
        ("<soup>hot</soup><fn-cache>cold</fn-cache>", "hot cold"),
        ("<details><summary>one</summary>two</details><aside>three</aside>four", "one\n\ntwo\n\nthree\n\nfour"),
        ("R&D", "R&D"),
        pytest.param("<div>" * 3000 + "deep", "deep", id="deep"),
    ],
)
def test_html(html, markdown):
    assert as_markdown(html, "html", {}) == markdown


@pytest.mark.parametrize(
    ("notion", "markdown"),
    [
        (r"a\[0\] \* \$5 \<b\> C:\\[x \d", r"a[0] * $5 <b> C:\[x \d"),
        (r"`\[` \`\[\` $\{x\}$", r"`\[` `[` $\{x\}$"),
        ("\t```sh\n\techo \\$a `\n\t```\n\\$b", "\t```sh\n\techo \\$a `\n\t```\n$b"),
        ("$$\n\\{a\\}\\\\\n$$\n\\{", "$$\n\\{a\\}\\\\\n$$\n{"),
    ],
)
def test_notion(notion, markdown):
    assert as_markdown(notion, "notion", {}) == markdown


def test_adf():
    link = {"type": "link", "attrs": {"href": "https://a.example"}}
    document = node(
        "doc",
        node("heading", "Plan", level=2),
        node("paragraph", text("now ", {"type": "strong"}), node("mention", id="U1"), " ", text("docs", link)),
        node("orderedList", node("listItem", node("paragraph", "a"), node("bulletList", node("listItem", "b")))),
        node("codeBlock", "```", language="md"),
        node("table", node("tableRow", node("tableHeader", "a|b")), node("tableRow", node("tableCell", "c"))),
        node("taskList", node("taskItem", "by ", node("date", timestamp="1600000000000"), state="DONE")),
        node("newKind", node("paragraph", "kept"), title="More"),
    )
    assert as_markdown(document, "adf", NAMES) == (
        "## Plan\n\n**now** @Ann Lee [docs](https://a.example)\n\n1. a\n   \n   - b\n\n````md\n```\n````\n\n"
        "| a\\|b |\n| --- |\n| c |\n\n- [x] by 2020-09-13\n\nMore\n\nkept"
    )


def test_deep_adf_keeps_its_words():
    document = text("deep")
    for _ in range(5000):
        document = node("bulletList", document)
    assert as_markdown(document, "adf", {}).endswith("- deep")


KINDS = "doc paragraph heading codeBlock panel table tableRow bulletList taskItem mention date rule media text odd"


@given(st.data())
def test_adf_of_any_shape_keeps_every_word_in_order(data):
    words = []

    def grow(depth):
        if depth > 3 or data.draw(st.booleans()):
            words.append(f"w{len(words)}w")
            return text(words[-1], *data.draw(st.lists(st.sampled_from([{"type": "code"}, {"type": "link"}, 1]))))
        kind, odd = data.draw(st.sampled_from(KINDS.split())), data.draw(st.sampled_from([None, 3, "x", [], {}]))
        return node(kind, *(grow(depth + 1) for _ in range(data.draw(st.integers(0, 3)))), level=odd, order=odd)

    markdown = as_markdown(grow(0), "adf", {})
    places = [markdown.index(word) for word in words]
    assert places == sorted(places)


@pytest.mark.parametrize("markup", ["markdown", "html", "adf", "slack", "notion"])
def test_a_body_of_another_shape_is_kept(markup):
    assert [as_markdown(value, markup, {}) for value in (None, "plain", 7)] == ["", "plain", "7"]
    assert "word" in as_markdown({"odd": "word"}, markup, {})


TAGS = "p div a b pre code ul ol li table tr td th thead caption h1 blockquote br hr img video dl dt dd q sub iframe"


@given(st.lists(st.tuples(st.sampled_from(["", "/"]), st.sampled_from(TAGS.split())), max_size=12))
def test_html_of_any_shape_keeps_every_word(tags):
    html = "".join(f"<{slash}{tag}>w{n}w" for n, (slash, tag) in enumerate(tags))
    markdown = as_markdown(html, "html", {})
    assert all(f"w{n}w" in markdown for n in range(len(tags)))
