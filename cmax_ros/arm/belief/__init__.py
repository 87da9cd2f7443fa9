"""What the arm has attempted, and what that says of the motions it has not."""
