"""The pretrained models that have a short name."""

MODELS: dict[str, tuple[str, str]] = {
    "convnext": ("ConvNeXt-T", "convnext_tiny.fb_in1k"),
    "vit": ("ViT-B", "vit_base_patch16_224.augreg2_in21k_ft_in1k"),
    "focalnet": ("FocalNet-T", "focalnet_tiny_srf.ms_in1k"),
    "vgg16": ("VGG16", "vgg16.tv_in1k"),
    "resnet18": ("ResNet-18", "resnet18.a1_in1k"),
    "mobilenet": ("MobileNetV3", "mobilenetv3_large_100.ra_in1k"),
}
"""By short name, each model's label and its name in timm."""


def model_label(name: str) -> str:
    if name not in MODELS:
        return name
    label, _ = MODELS[name]
    return label
