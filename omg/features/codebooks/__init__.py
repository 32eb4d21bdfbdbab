"""Many local descriptors as one vector, by a codebook learnt from the training clips."""
