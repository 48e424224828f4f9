"""YuNet, the network that finds faces and five landmarks in each."""

import hashlib
import queue
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from models.errors import ModelError
from models.weights import Places

FILE = "face_detection_yunet_2023mar.onnx"
REPOSITORY = "opencv/face_detection_yunet"
DIGEST = "8f2383e4dd3cfbb4"
VOTE = 0.3  # confidence from which one of the network's anchors is heard at all

Pixels = NDArray[np.uint8]

cv2.setNumThreads(1)  # the pictures are too small to share out
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # each load warns of its engine


class Detector:
    """Safe across threads. Nothing is downloaded before `load` or the first detection."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._idle: queue.SimpleQueue[cv2.FaceDetectorYN] = queue.SimpleQueue()
        self.is_loaded = False

    @property
    def identity(self) -> str:
        """What tells this detector from any other, for a fingerprint."""
        if (local := self._local()) is None or not local.is_file():
            return DIGEST
        return hashlib.sha256(local.read_bytes()).hexdigest()[: len(DIGEST)]

    def load(self) -> None:
        self.votes(np.zeros((32, 32, 3), np.uint8))

    def votes(self, rgb: Pixels) -> NDArray[np.float32]:
        """[n, 15]: left, top, width, height, five landmarks and a confidence, the best first.

        A face gets a vote from each anchor near it.
        """
        try:
            network = self._idle.get_nowait()
        except queue.Empty:
            network = self._open()
        network.setInputSize((rgb.shape[1], rgb.shape[0]))
        _, found = network.detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        self._idle.put(network)
        self.is_loaded = True
        if found is None:
            return np.zeros((0, 15), np.float32)
        return np.asarray(found[np.isfinite(found).all(axis=1)], np.float32)

    def _open(self) -> cv2.FaceDetectorYN:
        try:
            network = cv2.FaceDetectorYN.create(str(self._file), "", (32, 32), VOTE, 1.0)
            network.detect(np.zeros((32, 32, 3), np.uint8))
        except cv2.error as error:
            raise ModelError(
                f"{self._file} is not the YuNet face detector. Get {FILE} from {REPOSITORY} on "
                "Hugging Face."
            ) from error
        return network

    def _local(self) -> Path | None:
        folder = self._places.weights and self._places.weights / "yunet"
        return self._places.face_detector or (folder / FILE if folder and folder.is_dir() else None)

    @cached_property
    def _file(self) -> Path:
        if (local := self._local()) is None:
            return _download()
        if not local.is_file():
            raise ModelError(
                f"There is no face detector at {local}. Put {FILE} from {REPOSITORY} on Hugging "
                "Face there, or point INKSEEK_FACE_DETECTOR at it."
            )
        return local


def _download() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # each HTTP client and proxy fails in its own way
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"The face detector could not be downloaded from {REPOSITORY} ({cause}). Check the "
            f"connection, or get {FILE} from there and set INKSEEK_FACE_DETECTOR to its path."
        ) from error
