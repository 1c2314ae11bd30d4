model: openai/loopback
