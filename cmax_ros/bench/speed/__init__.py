"""How fast each part is, beside a baseline in the same run."""
