"""Frame-level features of the waveform and its spectrum. Frames are (count, window) tensors."""

import torch
from torch import Tensor
from torchaudio.functional import create_dct, melscale_fbanks

MEL_BANDS = 16
MFCC_COUNT = 12
LOG_FLOOR = 1e-12


def fft_size(window: int) -> int:
    return 1 << (window - 1).bit_length()


def magnitudes(frames: Tensor) -> Tensor:
    spectrum: Tensor = torch.fft.rfft(frames, fft_size(frames.shape[-1]))
    return spectrum.abs()


def zero_crossings(frames: Tensor) -> Tensor:
    return (frames < 0).diff().sum(-1).to(frames.dtype)


def centroid(power: Tensor, sample_rate: int) -> Tensor:
    """The power-weighted mean frequency in Hz."""
    frequencies = torch.linspace(0, sample_rate / 2, power.shape[-1], dtype=power.dtype)
    return power @ frequencies / power.sum(-1)


def band_energy_ratio(power: Tensor) -> Tensor:
    """The share of the power that lies in the lowest quarter of the spectrum."""
    return power[:, : power.shape[-1] // 4].sum(-1) / power.sum(-1)


def mfcc(power: Tensor, sample_rate: int, bands: int = MEL_BANDS) -> Tensor:
    """Coefficients 0 to 12: the orthonormal DCT of the natural log of HTK mel band energies."""
    filters = melscale_fbanks(power.shape[-1], 0.0, sample_rate / 2, bands, sample_rate)
    dct: Tensor = create_dct(MFCC_COUNT + 1, bands, "ortho")
    energies: Tensor = (power @ filters.to(power)).clamp_min(LOG_FLOOR)
    return energies.log() @ dct.to(power)


def silence_ratio(samples: Tensor, sample_rate: int) -> Tensor:
    """The share of 20 ms frames whose RMS is under half that of their 1 s fragment."""
    length = sample_rate // 50
    power = samples.unfold(0, length, length).square().mean(-1)
    silent = [(part < part.mean() / 4) | (part == 0) for part in power.split(50)]
    return torch.cat(silent).double().mean()
