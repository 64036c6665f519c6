"""Running ONNX files without telemetry or logging. Every network runs through this module."""

import os
from pathlib import Path

from fontid.utils.arrays import FloatArray
from fontid.utils.errors import FontidError
from fontid.utils.parallel import get_core_count

# onnxruntime reports usage to Microsoft unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()

_MAX_DEFAULT_THREADS = 8
_LOG_FATAL_ONLY = 4


class OnnxSession:
    """A thread-safe CPU session for the single-input ONNX file at `path`.

    `threads` is the intra-op thread count; by default the core count, up to 8.
    """

    def __init__(self, path: Path, threads: int | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _LOG_FATAL_ONLY
        options.intra_op_num_threads = threads or min(get_core_count(), _MAX_DEFAULT_THREADS)
        # Sessions run alternately, so an idle one's spinning threads would starve the active one.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.enable_mem_pattern = False  # It would cache a memory plan for every input width.
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base class.
            raise FontidError(f"{path} is missing or corrupt.") from error
        self._input_name = self._session.get_inputs()[0].name

    def __call__(self, batch: FloatArray) -> list[FloatArray]:
        """Return the network's outputs for `batch`, of shape (N, channels, height, width)."""
        return list(self._session.run(None, {self._input_name: batch}))

    def get_metadata(self, key: str) -> str:
        """Return the value of `key` in the file's custom metadata."""
        return str(self._session.get_modelmeta().custom_metadata_map[key])
