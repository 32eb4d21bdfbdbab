"""Run every extractor on one video, and print its output's shape and its time.

Usage: python benchmarks/extractors.py VIDEO [FEATURES[:KEY=VALUE] ...]

Codebooks are learnt from the video itself, outside the time shown.
"""

import sys
import time
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

import omg.config.compose  # noqa: F401  Registers the configs' resolvers.
from omg.component import build
from omg.data.corpus import Clip
from omg.errors import OmgError
from omg.features.cache import FeatureCache
from omg.features.extraction import Extraction
from omg.features.extractor import Extractor
from omg.features.training import TrainingClips
from omg.hardware import choose_device

WITHOUT_MEDIA = {"table", "liris_baseline"}


def measure(clips, name, *overrides):
    config = compose("train", [f"features={name}", *overrides])
    spec = OmegaConf.to_container(config.features, resolve=True)
    with TemporaryDirectory() as folder:
        cache, device = FeatureCache(Path(folder)), choose_device("auto")
        extractor = build(Extractor, spec, "features")
        extractor = extractor.prepare(TrainingClips(clips, [], cache, device))
        extraction = Extraction(clips, [extractor], cache, device)
        start = time.perf_counter()
        (outcome,) = extraction.load()[extractor].outcomes
        shape = outcome if isinstance(outcome, str) else " x ".join(map(str, np.shape(outcome)))
        return f"{shape} | {time.perf_counter() - start:.1f}"


def main(video, *choices):
    clips = pd.Series([Clip(Path(video))])
    everything = {path.stem for path in (files("omg.conf") / "features").glob("*.yaml")}
    print("| Features | Values | Seconds |\n|---|---|---|")
    with initialize_config_module("omg.conf", version_base="1.3"):
        for choice in choices or sorted(everything - WITHOUT_MEDIA):
            name, *overrides = choice.split(":")
            try:
                print(f"| `{name}` | {measure(clips, name, *overrides)} |", flush=True)
            except OmgError as error:
                print(f"| `{name}` | {error} | |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
