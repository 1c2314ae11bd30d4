strict: true
safety:
  timeout:
    llm_call_seconds: 600
