import html


def to_html(artifact):
    paragraphs = artifact["data"]["body"].split("\n\n")
    return "\n".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs)


def count_words(artifact):
    return len(artifact["data"]["body"].split())
