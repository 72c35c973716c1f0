"""Online regret: measuring it, tuning baselines by it, and reporting it."""
