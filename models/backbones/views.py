"""What a network is shown of a picture, in training as in indexing."""

from PIL import Image

from models.audio.fourier import fourier_picture
from models.pictures.decoding import Picture
from models.pictures.ink import tidy


def network_view(picture: Picture) -> Image.Image:
    return fourier_picture(picture.recording.chroma) if picture.recording else tidy(picture.subject)
