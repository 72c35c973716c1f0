"""Tables, figures, the page and W&B. It computes nothing."""
