"""Linear prediction, and the cepstrum and formants of its envelope."""

import math

import torch
from torch import Tensor

ORDER = 12
CEPSTRUM_COUNT = 11
FORMANT_COUNT = 5
EDGE = 50.0  # Hz; poles nearer than this to 0 or Nyquist shape the tilt and are no resonances


def lpc(frames: Tensor) -> Tensor:
    """a_1..a_12 of A(z) = 1 + sum a_k z^-k, by autocorrelation and Levinson's recursion."""
    size = frames.shape[-1]
    lags = [torch.linalg.vecdot(frames[:, k:], frames[:, : size - k]) for k in range(ORDER + 1)]
    r = torch.stack(lags, dim=-1)
    # The small addition keeps pure tones and digital silence solvable.
    error = r[:, :1] * (1 + 1e-9) + 1e-30
    a = r[:, :0]
    for m in range(1, ORDER + 1):
        reflection = -(r[:, m : m + 1] + (a * r[:, 1:m].flip(-1)).sum(-1, keepdim=True)) / error
        a = torch.cat([a + reflection * a.flip(-1), reflection], dim=-1)
        error = error * (1 - reflection.square())
    return a


def cepstrum(a: Tensor) -> Tensor:
    """c_1..c_11 of 1 / A(z): c_n = -a_n - sum over k < n of (k / n) c_k a_(n-k)."""
    c = a[:, :0]
    for n in range(1, CEPSTRUM_COUNT + 1):
        history = (torch.arange(1, n, dtype=a.dtype) / n * c * a[:, : n - 1].flip(-1)).sum(-1)
        c = torch.cat([c, -(a[:, n - 1] + history)[:, None]], dim=-1)
    return c


def formants(a: Tensor, sample_rate: int) -> Tensor:
    """F1..F5 in Hz: the five sharpest resonances in ascending order, NaN where there are fewer."""
    companion = torch.diag(torch.ones(ORDER - 1), -1).repeat(len(a), 1, 1).to(a)
    companion[:, 0] = -a
    poles = torch.linalg.eigvals(companion)
    frequencies = poles.angle() * sample_rate / (2 * math.pi)
    resonant = (frequencies > EDGE) & (frequencies < sample_rate / 2 - EDGE)
    sharpest = (poles.abs() * resonant).topk(FORMANT_COUNT).indices
    found: Tensor = frequencies.where(resonant, math.nan).gather(-1, sharpest).sort().values
    return found
