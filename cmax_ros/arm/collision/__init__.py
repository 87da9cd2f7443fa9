"""The compiled collision checker and the route sampler that runs on it."""
