import re


def changed_files(artifact):
    return sorted(set(re.findall(r"^(?:--- a|\+\+\+ b)/([^\t\n]+)", artifact["data"]["text"], re.MULTILINE)))
