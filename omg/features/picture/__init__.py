"""Features of single frames: image networks, colours and SIFT."""
