def attendance(artifact):
    days = artifact["data"]["daily_visitors"]
    return {"days": len(days), "total": sum(days), "busiest_day": max(days), "quietest_day": min(days)}
