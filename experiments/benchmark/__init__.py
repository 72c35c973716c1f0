"""The benchmarks of docs/speed.md and docs/scale.md."""
