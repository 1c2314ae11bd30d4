def share(artifact):
    total = sum(artifact["data"]["amounts"])
    return {"total": round(total, 2), "per_person": round(total / artifact["data"]["staff"], 2)}
