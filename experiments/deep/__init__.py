"""The experiments of docs/deep.md."""
