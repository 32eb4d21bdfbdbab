"""Pitch by YIN (de Cheveigné and Kawahara 2002), which also says whether a frame is voiced."""

import math

import torch
from torch import Tensor

from omg.features.sound.spectral import fft_size

LOWEST, HIGHEST = 60.0, 600.0  # Hz
VOICED = 0.3  # the most aperiodicity that counts as voice
MOST_CHANGE = 0.1  # in the logarithm of the pitch, from one frame to the next
SLACK = 0.1  # how much worse than the best dip an earlier one may be: the best is often a multiple


def lookahead(sample_rate: int) -> int:
    """How many samples past its window a frame needs, to be compared with a period later."""
    return math.ceil(sample_rate / LOWEST) + 1


def pitch(frames: Tensor, sample_rate: int) -> Tensor:
    """Hz per frame, NaN where unvoiced. Each frame is a window followed by its lookahead."""
    difference = _difference(frames, lookahead(sample_rate))
    lags = torch.arange(difference.shape[-1])
    aperiodicity = (difference * lags / difference.cumsum(-1)).nan_to_num(1.0)

    before, here, after = aperiodicity[:, :-2], aperiodicity[:, 1:-1], aperiodicity[:, 2:]
    dips = here.where((here < before) & (here <= after) & (lags[1:-1] >= sample_rate // HIGHEST), 1)
    best = dips.amin(-1, keepdim=True)
    lag = (dips <= best + SLACK).byte().argmax(-1, keepdim=True) + 1

    left, centre, right = (difference.gather(-1, lag + step) for step in (-1, 0, 1))
    vertex = ((left - right) / (2 * (left - 2 * centre + right))).nan_to_num().clamp(-1, 1)
    return (sample_rate / (lag + vertex)).where(best < VOICED, math.nan)[:, 0]


def _difference(frames: Tensor, longest: int) -> Tensor:
    """The squared distance between the window and itself 0 to `longest` samples later."""
    window, size = frames.shape[-1] - longest, fft_size(frames.shape[-1])
    product = torch.fft.rfft(frames, size) * torch.fft.rfft(frames[:, :window], size).conj()
    correlation: Tensor = torch.fft.irfft(product, size)[:, : longest + 1]
    running = torch.nn.functional.pad(frames.square().cumsum(-1), (1, 0))
    energy = running[:, window:] - running[:, : longest + 1]
    return (energy[:, :1] + energy - 2 * correlation).clamp_min(0)


def steady(track: Tensor) -> Tensor:
    """The track without values that neither neighbour confirms, as at the edges of a vowel."""
    agrees = track.log().diff().abs() < MOST_CHANGE
    never = torch.zeros(1, dtype=torch.bool)
    return track.where(torch.cat([never, agrees]) | torch.cat([agrees, never]), math.nan)
