def germination(artifact):
    trays = artifact["data"]["sprouted_per_tray"]
    sown = artifact["data"]["seeds_per_tray"] * len(trays)
    return {"sown": sown, "sprouted": sum(trays), "percent": round(100 * sum(trays) / sown, 1)}
