"""Writes images/ with Pillow and OpenCV, after scripts/setup-images: `python tests/cli/make_images.py`.

expected.npz holds, as 1x3xHxW, what they make of each file, and of colour.png with some options."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

FOLDER = Path(__file__).parent / "images"
ORIENTATION = 0x112


def exif(orientation, byte_order):
    tags = Image.Exif()
    tags.endian = byte_order
    tags[0x10F] = "maker"
    tags[ORIENTATION] = orientation
    return tags


def write_files(colour):
    alpha = colour.split()[0].rotate(180)
    with_alpha = Image.merge("RGBA", [*colour.split(), alpha])
    colour.save(FOLDER / "colour.png")
    with_alpha.save(FOLDER / "alpha.png")
    colour.convert("L").save(FOLDER / "grey.png")
    with_alpha.convert("LA").save(FOLDER / "grey_alpha.png")
    colour.convert("1").save(FOLDER / "one_bit.png")
    colour.quantize(13).save(FOLDER / "palette.png", transparency=3)
    colour.save(FOLDER / "turned.png", exif=exif(6, ">"))
    colour.save(FOLDER / "colour.jpg")
    colour.save(FOLDER / "progressive.jpg", progressive=True, subsampling=0)
    colour.convert("L").save(FOLDER / "grey.jpg", optimize=True)
    Image.merge("CMYK", [*colour.split(), alpha]).save(FOLDER / "cmyk.jpg", optimize=True)
    colour.save(FOLDER / "lossy.webp")
    with_alpha.save(FOLDER / "lossy_alpha.webp", exact=True)
    with_alpha.save(FOLDER / "lossless.webp", lossless=True, exact=True)
    colour.save(FOLDER / "turned.webp", lossless=True, exif=exif(6, "<"))
    for orientation in range(1, 9):
        tags = exif(orientation, "<>"[orientation % 2])
        colour.crop((0, 0, 8, 5)).save(FOLDER / f"orientation{orientation}.jpg", exif=tags, optimize=True)


def with_options(colour):
    pixels = np.asarray(colour, np.float32)

    def by_pillow(width, height):
        resized = [plane.convert("F").resize((width, height), Image.BILINEAR) for plane in colour.split()]
        return np.stack(resized, axis=-1)

    small = cv2.resize(pixels, (5, 4))
    return {
        "--resize 4x5": small,
        "--resize 13x21": cv2.resize(pixels, (21, 13)),
        "--resize 6": cv2.resize(pixels, (6, 6)),
        "--resize 4x5 --antialias": by_pillow(5, 4),
        "--resize short:6 --antialias --crop 4x5": by_pillow(9, 6)[1:5, 2:7],
        "--std 2,4,8 --mean 1,2,3 --scale 0.25 --bgr --resize 4x5": (small[..., ::-1] / 4 - [1, 2, 3])
        / [2, 4, 8],
    }


def main():
    FOLDER.mkdir(exist_ok=True)
    colour = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 14, 3), np.uint8))
    write_files(colour)
    expected = with_options(colour)
    for path in sorted(FOLDER.glob("*.[jpw]*[gp]")):
        expected[path.name] = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGBA"))[..., :3]
    np.savez_compressed(
        FOLDER / "expected.npz", **{k: v.transpose(2, 0, 1)[None] for k, v in expected.items()}
    )


if __name__ == "__main__":
    main()
