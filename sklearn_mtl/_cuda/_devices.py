"""The ``device`` parameter, which means the same in every estimator."""

import warnings

from .._runtime import MatrixLike, check_choice
from ._runtime import cupy


def check_device(device: str) -> None:
    """Require "cpu", or "cuda" and the means to use it. For ``fit``, which never falls back."""
    check_choice("device", device, ("cpu", "cuda"))
    if device == "cuda" and not cupy().cuda.is_available():
        raise RuntimeError(
            "device='cuda' needs an NVIDIA GPU, and CuPy finds none. Check the driver with "
            "nvidia-smi, or set device='cpu'."
        )


def usable_device(device: str) -> str:
    """Return where a fitted model can work: it may have been loaded on a machine with no GPU."""
    try:
        check_device(device)
    except (ImportError, RuntimeError) as error:
        warnings.warn(f"Using the CPU instead of the GPU. {error}", RuntimeWarning, stacklevel=1)
        return "cpu"
    return device


def to_host(X: MatrixLike) -> MatrixLike:
    """Copy a dense or sparse CuPy matrix to the host, and return anything else as it is."""
    return X.get() if type(X).__module__.partition(".")[0] in ("cupy", "cupyx") else X
