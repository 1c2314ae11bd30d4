def waits(artifact):
    calls = artifact["data"]["wait_seconds"]
    return {"calls": len(calls), "average_seconds": round(sum(calls) / len(calls), 1), "longest_seconds": max(calls)}
