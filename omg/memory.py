"""How the process gets its memory."""

import ctypes
import platform

# The numbers of mallopt(3)'s parameters, and their values.
SETTINGS = {
    -1: 512 << 20,  # M_TRIM_THRESHOLD: free bytes that are kept
    -2: 64 << 20,  # M_TOP_PAD: the size of a worker thread's heap, which is then kept too
    -3: 256 << 20,  # M_MMAP_THRESHOLD: smaller blocks come from those
}


def reuse_freed_memory() -> None:
    """glibc hands each large array back to the kernel, which can halve a network's speed."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in SETTINGS.items():
            ctypes.CDLL(None).mallopt(parameter, value)
