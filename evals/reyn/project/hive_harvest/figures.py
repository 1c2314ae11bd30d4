def honey(artifact):
    hives = artifact["data"]["kg_per_hive"]
    total = sum(hives)
    return {"total_kg": round(total, 1), "best_hive_kg": max(hives), "average_kg": round(total / len(hives), 1)}
