"""Where MkDocs reads Markdown in another way than a repository's viewer."""


def on_page_content(html, **_):
    """A table's cell needs a backslash before a bar, which MkDocs leaves standing in code."""
    return html.replace("\\|", "|")
