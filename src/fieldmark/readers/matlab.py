"""MATLAB files, old and new, as arrays in MATLAB's orientation."""

import subprocess
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from fieldmark.readers import matlab_script
from fieldmark.readers.files import reading


def read_mat(path: Path, keys: Collection[str]) -> dict[str, np.ndarray]:
    """Those of the variables `keys` that the file has. Text comes as a flat array of strings.

    Another process parses the file, because one damaged byte can crash SciPy's reader or hang HDF5's.
    """
    command = [sys.executable, "-P", "-W", "ignore", matlab_script.__file__, str(path), *keys]
    with tempfile.TemporaryFile() as arrays, reading(path, "a MATLAB file", "Download or save it again."):
        seconds = 30 + path.stat().st_size / 2**20
        try:
            done = subprocess.run(command, stdout=arrays, stderr=subprocess.PIPE, timeout=seconds)
        except subprocess.TimeoutExpired as error:
            raise ValueError(f"reading it did not end within {seconds:.0f} s") from error
        if done.returncode:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ValueError(last_line.partition(": ")[2] or "it is damaged")
        arrays.seek(0)
        return dict(np.load(arrays, allow_pickle=False))
