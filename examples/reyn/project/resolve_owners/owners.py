from fnmatch import fnmatchcase


def match(artifact):
    data = artifact["data"]
    rules = [words for line in data["codeowners"]["content"].split("\n") if (words := line.partition("#")[0].split())]

    def owners_of(file):
        return next((owners for pattern, *owners in reversed(rules) if fnmatchcase(file, pattern)), [])

    return {"matches": [{"file": file, "owners": owners_of(file)} for file in data["files"]]}
