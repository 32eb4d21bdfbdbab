"""Pretrained speech, face and text encoders, which give all their layers from one forward pass."""
