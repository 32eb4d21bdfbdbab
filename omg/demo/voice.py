"""A sung vowel, from pulses through resonators."""

import numpy as np
from scipy.signal import lfilter

from omg.media.sound import Samples

SAMPLE_RATE = 16_000


def speak(
    register: float, arousal: float, valence: float, seconds: float, rng: np.random.Generator
) -> Samples:
    """Arousal raises pitch, loudness and tempo. Valence moves the vowel from 'o' towards 'e'."""
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    pitch = register * (1 + 0.7 * arousal) * (1 + 0.08 * arousal * np.sin(2 * np.pi * 2 * time))
    wave = np.diff(np.floor(np.cumsum(pitch) / SAMPLE_RATE), prepend=0)
    for formant in (520 - 80 * valence, 1450 + 450 * valence, 2600, 3400):
        pole = np.exp((-np.pi * 90 + 2j * np.pi * formant) / SAMPLE_RATE)
        wave = lfilter([1], np.poly([pole, pole.conjugate()]).real, wave)
    syllables = np.sin(np.pi * (2.5 + 3 * arousal) * time + rng.uniform(0, np.pi)) ** 2
    voice = (0.1 + 0.5 * arousal) * syllables * wave / np.abs(wave).max()
    return np.asarray(voice + rng.normal(0, 0.002, len(time)), np.float32)
