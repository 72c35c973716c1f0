"""A trained model on disk: saving it, finding it, loading it and describing it."""
