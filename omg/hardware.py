"""Where the networks run."""

import torch

from omg.errors import OmgError


def choose_device(name: str) -> torch.device:
    """The device for `auto`, `cpu`, `cuda` or `cuda:N`."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(name.partition(":")[2] or 0)
    if index >= torch.cuda.device_count():
        raise OmgError(f"device={name} names a GPU that this machine lacks; use device=auto")
    # TF32, cuDNN's default, is coarse enough for a clip's prediction to vary with its batch.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda", index)
