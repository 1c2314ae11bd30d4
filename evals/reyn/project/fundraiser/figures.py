def progress(artifact):
    data = artifact["data"]
    raised = sum(data["gifts"])
    return {"donors": len(data["gifts"]), "raised": raised, "still_needed": max(data["goal"] - raised, 0)}
