"""Each property is found where it was planted by other means, and can be put on other images, at any shape."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from tests.audit.scenes import cloud, pictures, searched
from xaicore.audit.interventions import PROPERTIES, as_arrays, from_arrays
from xaicore.sizes import Size

KINDS = {kind.kind: kind for kind in PROPERTIES}


def jpeg(image, rng):
    saved = io.BytesIO()
    Image.fromarray((255 * image.clip(0, 1)).astype(np.uint8).squeeze()).save(saved, "JPEG", quality=15)
    return np.atleast_3d(np.asarray(Image.open(saved))) / 255


def vignette(image, rng):
    down, across = (np.hanning(side + 20)[10:-10] for side in image.shape[:2])
    return image * np.outer(down, across)[..., None] ** 0.5


def padding(image, rng):
    return np.pad(image[8:-8], ((8, 8), (0, 0), (0, 0)))


def zoom(image, rng):
    return ndimage.zoom(image, (2, 2, 1))[: image.shape[0], : image.shape[1]]


def framing(image, rng):
    return np.roll(image, -len(image) // 5, axis=0)


def subject(rng, size, bands):
    """A scene that fades out around its middle."""
    return 0.45 + (cloud(rng, size, bands) - 0.45) * np.outer(*map(np.hanning, size))[..., None] ** 2


PLANTED = {
    "colour": (lambda image, rng: image + 0.1 * (np.arange(image.shape[2]) == 2), ("bluer", "stronger in band 2")),
    "saturation": (lambda image, rng: 0 * image + image.mean(axis=2, keepdims=True), ("greyer",)),
    "brightness": (lambda image, rng: 0.6 * image, ("darker",)),
    "contrast": (lambda image, rng: 0.45 + (image - 0.45) / 3, ("lower in contrast",)),
    "sharpness": (lambda image, rng: ndimage.gaussian_filter(image, (1.5, 1.5, 0)), ("blurrier",)),
    "noise": (lambda image, rng: image + rng.normal(0, 0.05, image.shape), ("noisier",)),
    "compression": (jpeg, ("more heavily JPEG-compressed",)),
    "vignette": (vignette, ("darker in the corners",)),
    "padding": (padding, ("more padded with a plain margin",)),
    "zoom": (zoom, ("more zoomed in",)),
    "framing": (framing, ("framed with the subject higher",)),
}
CANNOT_APPLY = {("colour", 1), ("saturation", 1), ("compression", 13)}


@pytest.mark.parametrize(("size", "bands"), [((64, 64), 3), ((48, 128), 1), ((128, 48), 13)])
@pytest.mark.parametrize("kind", KINDS)
def test_it_is_found_named_added_and_matched_by_its_control(kind, size, bands):
    rng = np.random.default_rng(0)
    plant, words = PLANTED[kind]
    scene = subject if kind == "framing" else cloud
    plain = pictures(scene(rng, size, bands) for _ in range(30))
    assert KINDS[kind].applies(searched(plain, plain)) == ((kind, bands) not in CANNOT_APPLY)
    if (kind, bands) in CANNOT_APPLY:
        return
    planted = pictures(plant(scene(rng, size, bands), rng) for _ in range(30))
    found = KINDS[kind].find(searched(planted[:20], plain[:20]))
    assert found.name.removesuffix(" than the other classes") in words
    cue = from_arrays(as_arrays(found, Size(*size)), Size(*size))

    def carrying(some):
        assert {picture.pixels.shape for picture in some} == {(*size, bands)}
        return sum(mask is not None for mask in cue.detect(some, None))

    hosts = plain[20:]
    [control] = cue.controls(hosts)
    assert min(carrying(planted[20:]), carrying(pictures(map(cue.add, hosts, range(10))))) >= 8
    assert max(carrying(hosts), carrying(pictures(control))) <= 2


def test_compression_that_cannot_be_matched_does_not_wipe_the_image_out():
    [host] = pictures([cloud(np.random.default_rng(2))])
    edited = KINDS["compression"](is_sensor_data=False, magnification=(1, 1)).matched(host.pixels, 100, turn=0)
    assert 0.75 < np.corrcoef(edited.ravel(), host.pixels.ravel())[0, 1] < 0.99


def test_between_classes_that_are_alike_no_property_is_a_candidate():
    rng = np.random.default_rng(1)
    alike = searched(*(pictures(cloud(rng) for _ in range(80)) for _ in range(2)))
    assert {kind: KINDS[kind].find(alike) for kind in KINDS} == dict.fromkeys(PLANTED)
