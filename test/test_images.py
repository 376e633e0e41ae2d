import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vislocal_ros.errors import ImageError
from vislocal_ros.sources.images import as_image, decode_image, read_image

RGB = np.random.default_rng(0).integers(0, 256, (24, 32, 3), dtype=np.uint8)
BGR = RGB[..., ::-1]


def encode(pixels, file_format, **options):
    stream = io.BytesIO()
    PIL.Image.fromarray(pixels).save(stream, file_format, **options)
    return stream.getvalue()


@pytest.mark.parametrize("file_format", ["PNG", "BMP", "TIFF", "PPM", "WEBP"])
def test_colour_files_come_out_in_blue_green_red_order(file_format):
    np.testing.assert_array_equal(decode_image(encode(RGB, file_format, lossless=True)), BGR)


def test_grey_and_alpha_files_come_out_with_three_channels():
    grey = RGB[..., 0]
    np.testing.assert_array_equal(decode_image(encode(grey, "PNG")), np.dstack([grey] * 3))
    np.testing.assert_array_equal(decode_image(encode(np.dstack([RGB, grey]), "PNG")), BGR)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
def test_sixteen_bit_files_keep_their_brightness_whatever_bits_they_use(bits, suffix):
    encoded = cv2.imencode(suffix, BGR.astype(np.uint16) * 2 ** (bits - 8))[1].tobytes()
    np.testing.assert_array_equal(decode_image(encoded), BGR)


def test_exif_rotation_is_honoured():
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # To be turned a quarter clockwise.
    upright = decode_image(encode(RGB, "JPEG", exif=exif))
    np.testing.assert_array_equal(upright, np.rot90(decode_image(encode(RGB, "JPEG")), -1))


def test_a_jpeg_may_be_followed_by_padding():
    jpeg = encode(RGB, "JPEG")
    np.testing.assert_array_equal(decode_image(jpeg + bytes(500)), decode_image(jpeg))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (encode(RGB, "JPEG")[:-100], "cut short"),
        (encode(RGB, "JPEG", comment=b"\xff\xd9")[:-100] + bytes(100), "cut short"),
        (encode(RGB, "PNG")[:-100], "cut short"),
        (encode(np.ones((4, 4), np.float32), "TIFF"), "float32|damaged"),
        (None, "No such file"),
    ],
    ids=["empty", "text", "jpeg", "jpeg with an early end marker", "png", "float", "missing"],
)
def test_an_unusable_file_is_named(tmp_path, capfd, content, cause):
    path = tmp_path / "bad.jpg"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ImageError, match=rf"bad\.jpg: .*({cause})"):
        read_image(path)
    assert "float" in cause or capfd.readouterr().err == ""


@settings(max_examples=60, deadline=None)
@given(st.sampled_from(["JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP"]), st.floats(0, 0.95))
def test_a_file_cut_anywhere_is_refused(file_format, share):
    encoded = encode(RGB, file_format)
    with pytest.raises(ImageError):
        decode_image(encoded[: int(share * len(encoded))])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_a_huge_image_is_refused_by_its_header(side):
    png = encode(RGB, "PNG")
    chunk = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(ImageError, match="150 million pixels"):
        decode_image(png[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:])


def test_an_array_in_the_right_form_is_not_copied():
    assert as_image(RGB) is RGB


@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
@pytest.mark.parametrize(("dtype", "level"), [("u1", 200), ("<u2", 3200), (">u2", 3200)])
def test_every_kind_of_array_becomes_eight_bit_colour(channels, dtype, level):
    array = np.full((5, 7, *channels), level, dtype)
    if channels == (4,):
        array[..., 3] = np.iinfo(dtype).max
    np.testing.assert_array_equal(as_image(array), np.full((5, 7, 3), 200, np.uint8), strict=True)


@pytest.mark.parametrize(
    "array",
    [None, "a.jpg", [[1]], RGB / 255, RGB.astype(int), RGB[:0], RGB[..., :2], RGB[None], RGB[0, 0]],
)
def test_anything_else_is_told_what_is_expected(array):
    with pytest.raises(ImageError, match="uint8 or uint16"):
        as_image(array)
