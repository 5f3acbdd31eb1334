"""``xaicore.explain`` against pytorch-grad-cam, on the same ResNet-18 and batch of 32 at 224 px: time and maps.

pip install --no-deps grad-cam ttach
"""

import time
from collections.abc import Callable

import numpy as np
import pytorch_grad_cam as theirs
import skimage.data
import timm
import torch

import xaicore
from xaicore.data import pixels

CAMS = {
    "gradcam": theirs.GradCAM,
    "hirescam": theirs.HiResCAM,
    "gradcampp": theirs.GradCAMPlusPlus,
    "layercam": theirs.LayerCAM,
    "eigencam": theirs.EigenCAM,
}


def fastest(work: Callable[[], object]) -> float:
    times = []
    for _ in range(4):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    photos, config = (
        [skimage.data.chelsea(), skimage.data.coffee(), skimage.data.rocket(), skimage.data.astronaut()],
        model.pretrained_cfg,
    )
    crops = [pixels.resize(photo[cut:, cut:], (224, 224)) for photo in photos for cut in range(0, 80, 10)]
    batch = torch.from_numpy(np.stack([pixels.normalise(crop, config["mean"], config["std"]) for crop in crops]))
    ours = fastest(lambda: xaicore.explain(model, batch, "gradcam", layer=model.layer4))
    with theirs.GradCAM(model, [model.layer4]) as cam:
        other = fastest(lambda: cam(batch, None))
    print(f"Grad-CAM: {ours:.2f} s against {other:.2f} s, which is {other / ours:.1f} times faster.")
    for name, kind in CAMS.items():
        layers = [model.layer3] if name == "layercam" else [model.layer4]
        with kind(model, layers) as cam:
            made = zip(xaicore.explain(model, batch, name, layer=layers), cam(batch, None), strict=True)
            # Theirs keep the positive part, and are scaled from 0 to 1.
            alike = np.array([np.corrcoef(e.map.clip(min=0).ravel(), values.ravel())[0, 1] for e, values in made])
        # The sign of their Eigen-CAM is whatever the SVD gives.
        same = alike[alike > 0] if name == "eigencam" else alike
        print(f"{name}: a correlation of at least {same.min():.4f} on {len(same)} of {len(alike)} images.")
        assert same.min() > (0.95 if name == "hirescam" else 0.999)  # ours is enlarged with its negative part


if __name__ == "__main__":
    main()
