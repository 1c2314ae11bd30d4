def weigh(artifact):
    data = artifact["data"]
    total = sum(data["crates_kg"])
    return {"crates": len(data["crates_kg"]), "total_kg": total, "spare_kg": data["limit_kg"] - total}
