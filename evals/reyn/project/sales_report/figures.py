def totals(artifact):
    amounts = artifact["data"]["amounts"]
    return {"order_count": len(amounts), "total_revenue": round(sum(amounts), 2), "largest_order": max(amounts)}
