"""Features of movement: improved dense trajectories and 3D networks."""
