def count_levels(artifact):
    levels = [line.split()[0] for line in artifact["data"]["text"].splitlines()]
    return {"lines": len(levels), "errors": levels.count("ERROR"), "warnings": levels.count("WARN")}
