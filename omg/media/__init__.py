"""Decoding and face tracks. The only importer of PyAV."""
