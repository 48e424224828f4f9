"""Self-contained HTML reports on evaluation and training."""
