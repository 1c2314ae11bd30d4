"""The figures that the review quotes."""

CHARS_PER_TOKEN = 4


def compute_text_stats(artifact: dict[str, dict[str, str]]) -> dict[str, int]:
    text = artifact["data"]["text"]
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    return {
        "char_count": len(text),
        "word_count": len(text.split()),
        "line_count": len(lines),
        "longest_line_chars": max(map(len, lines), default=0),
        "estimated_tokens": max(1, len(text) // CHARS_PER_TOKEN),
    }
