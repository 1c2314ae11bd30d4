def fee(artifact):
    hours = sum(artifact["data"]["hours"])
    return {"hours_worked": hours, "fee": round(hours * artifact["data"]["hourly_rate"], 2)}
