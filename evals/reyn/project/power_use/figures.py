PRICE_PER_KWH = 0.28


def consumption(artifact):
    days = artifact["data"]["daily_kwh"]
    return {"days": len(days), "total_kwh": round(sum(days), 1), "cost": round(sum(days) * PRICE_PER_KWH, 2)}
