"""The product beside its baselines. Usage: python -m benchmarks.races MEDIA_FOLDER [RACE ...]"""
