"""Robot descriptions, scenes, collision checks, routes, explanations and timing."""
