"""What to draw, the browser view and plots."""
