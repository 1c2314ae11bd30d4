# With no model named, a small embedded one runs, and no data leaves this machine.
# model: openai/NAME

# Enforce `required` at every depth of a model's reply.
strict: true
