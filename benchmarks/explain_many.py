"""`xaibench explain` on a folder, against a pytorch-grad-cam script that writes the same pictures.

    pip install --no-deps grad-cam ttach
    XAIBENCH_DATA=… python benchmarks/explain_many.py

Both are whole processes, with ResNet-18 at 224 px on UC Merced's files. The script uses the library as its README
does, in batches, and compresses as little as Pillow can. It writes no page, array, JSON file or index. A second one
also freezes all but the last block, which spares it most of the backward pass.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cyclopts

app = cyclopts.App()


@app.command
def script(folder: Path, out: Path, *, frozen: bool = False) -> None:
    import numpy as np
    import timm
    import torch
    from PIL import Image, ImageDraw
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.image import show_cam_on_image
    from torchvision.transforms import functional

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    if frozen:
        model.requires_grad_(False).layer4[-1].requires_grad_(True)
    files = sorted(folder.glob("*/*"))
    with GradCAM(model.to(memory_format=torch.channels_last), [model.layer4[-1]]) as cam:
        for start in range(0, len(files), 16):
            originals = [Image.open(file).convert("RGB") for file in files[start : start + 16]]
            inputs = [each.resize((224, 224), Image.BICUBIC) for each in originals]
            x = torch.stack([functional.to_tensor(each) for each in inputs])
            maps = cam(functional.normalize(x, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)), targets=None)
            answers = cam.outputs.softmax(dim=1).detach()
            for file, original, seen, values, answer in zip(
                files[start:], originals, inputs, maps, answers, strict=False
            ):
                large = np.asarray(Image.fromarray(values).resize(original.size, Image.BILINEAR))
                heatmap = Image.fromarray(show_cam_on_image(np.float32(seen) / 255, values, use_rgb=True))
                over_original = Image.fromarray(show_cam_on_image(np.float32(original) / 255, large, use_rgb=True))
                sheet = Image.new("RGB", (796, 480), "white")
                sheet.paste(seen.resize((244, 244)), (16, 60))
                sheet.paste(heatmap.resize((244, 244)), (276, 60))
                ImageDraw.Draw(sheet).text((16, 16), f"Class {answer.argmax()} ({answer.max():.1%})", "black")
                (out / file.stem).mkdir(parents=True)
                pictures = {"input": seen, "gradcam": heatmap, "gradcam-original": over_original, "explanation": sheet}
                for name, picture in pictures.items():
                    picture.save(out / file.stem / f"{name}.png", compress_level=1)


def measured(*command: object) -> tuple[float, float]:
    """Return the seconds and the peak gigabytes."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1e6


@app.default
def main(*, counts: tuple[int, ...] = (100, 1000)) -> None:
    from xaicore.data.locate import folder_of

    every = sorted(folder_of("ucmerced").rglob("*.jpg"), key=lambda file: file.stem[-2:])
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            images = Path(scratch, "images")
            for file in every[:count]:
                (images / file.parent.name).mkdir(parents=True, exist_ok=True)
                shutil.copy(file, images / file.parent.name)
            options = ("--model", "resnet18", "--method", "gradcam", "--out", Path(scratch, "ours"))
            ours, our_memory = measured("-m", "precompute", "explain", images, *options)
            print(f"{count:,} files: {ours:.1f} s and {our_memory:.2f} GB")
            for option in ("--no-frozen", "--frozen"):
                theirs, memory = measured(__file__, "script", images, Path(scratch, f"script{option}"), option)
                print(f"  script {option}: {theirs:.1f} s and {memory:.2f} GB, {theirs / ours:.2f} times ours")


if __name__ == "__main__":
    app()
