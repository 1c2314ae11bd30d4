def distances(artifact):
    km = artifact["data"]["km"]
    return {"runs": len(km), "total_km": round(sum(km), 1), "longest_km": max(km)}
