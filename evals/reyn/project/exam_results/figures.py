PASS_MARK = 50


def marks(artifact):
    scores = artifact["data"]["scores"]
    passed = sum(score >= PASS_MARK for score in scores)
    return {"pupils": len(scores), "passed": passed, "average": round(sum(scores) / len(scores), 1)}
