"""Fine-tuned models that explore less than posterior sampling, and their tables."""
