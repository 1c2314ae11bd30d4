def spread(artifact):
    values = artifact["data"]["celsius"]
    return {"lowest": min(values), "highest": max(values), "mean": round(sum(values) / len(values), 1)}
