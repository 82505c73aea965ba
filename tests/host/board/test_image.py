import hashlib
import http.server
import random
import struct
import threading

import pytest

import picosla
from picosla.board import image, models
from picosla.errors import BoardError, InputError

RP2040, RP2350 = 0xE48BFF56, 0xE48BFF59


def uf2(family=RP2040, blocks=4):
    return b"".join(
        b"UF2\nWQ]\x9e"
        + struct.pack("<6I", 0x2000, 0x10000000 + 256 * number, 256, number, blocks, family)
        + bytes(476)
        + b"0o\xb1\n"
        for number in range(blocks)
    )


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server in place of the download site, with an empty cache."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.content = 0, 200, uf2()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(models.Microcontroller, "image_url", f"http://127.0.0.1:{server.server_port}/image.uf2")
        monkeypatch.setitem(vars(models.RP2040), "image_sha256", hashlib.sha256(uf2()).hexdigest())
        monkeypatch.setattr(image.platformdirs, "user_cache_dir", lambda name: tmp_path / name)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_image_is_downloaded_once(site):
    assert image.find_image() == image.find_image() == image.cached_image_path()
    assert image.cached_image_path().read_bytes() == uf2()
    assert site.requests == 1


def test_a_cache_that_cannot_be_written_is_done_without(site, tmp_path):
    (tmp_path / "picosla").touch()
    assert image.find_image().read_bytes() == uf2()


def test_a_corrupt_cache_is_never_used(site):
    image.find_image().write_bytes(uf2(blocks=3))
    site.status = 503
    with pytest.raises(BoardError, match=r"503.*--image.*damaged"):
        image.find_image()
    site.status = 200
    assert image.find_image().read_bytes() == uf2()


def test_a_wrong_download_is_not_kept(site):
    site.content = b"<html>Sign in to this network</html>"
    with pytest.raises(BoardError, match="SHA-256"):
        image.find_image()
    assert not image.cached_image_path().exists()


@pytest.mark.parametrize("content", [uf2(blocks=9), uf2(RP2350) + uf2()], ids=["plain", "universal"])
def test_a_given_image_needs_no_download(site, tmp_path, content):
    path = tmp_path / "mine.uf2"
    path.write_bytes(content)
    assert image.find_image(path) == path
    assert site.requests == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(None, "no image file", id="absent"),
        pytest.param(b"", "not a UF2", id="empty"),
        pytest.param(b"<html>" * 512, "not a UF2", id="web page"),
        pytest.param(uf2(RP2350), "for the RP2350, not the RP2040", id="Pico 2"),
        pytest.param(uf2(0x1C5F21B0), "another chip", id="ESP32"),
        pytest.param(uf2()[:-100], "cut short", id="part of a block"),
        pytest.param(uf2()[:-512], "cut short", id="missing block"),
        pytest.param(uf2()[:-4] + bytes(4), "damaged", id="bad magic"),
    ],
)
def test_a_bad_image_is_refused_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "mine.uf2"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        image.find_image(path)


@pytest.mark.parametrize(("family", "cause"), [(RP2040, "not the RP2350.*RPI_PICO2"), (RP2350 + 1, "RISC-V.*without")])
def test_a_pico_2_gets_only_an_arm_image_of_its_own(tmp_path, family, cause):
    drive, path = tmp_path / "drive", tmp_path / "mine.uf2"
    drive.mkdir()
    (drive / "INFO_UF2.TXT").write_text("UF2 Bootloader v1.0\nModel: Raspberry Pi RP2350\nBoard-ID: RP2350\n")
    path.write_bytes(uf2(family))
    with pytest.raises(InputError, match=cause):
        picosla.flash(drive=drive, image=path)
    assert not list(drive.glob("*.uf2"))


def test_any_damage_to_a_blocks_identity_is_refused(tmp_path):
    generator = random.Random(1)
    path = tmp_path / "mine.uf2"
    checked = [*range(8), *range(20, 32), *range(508, 512)]
    for _ in range(200):
        content = bytearray(uf2())
        content[512 * generator.randrange(4) + generator.choice(checked)] ^= generator.randrange(1, 256)
        path.write_bytes(content)
        with pytest.raises(InputError):
            image.find_image(path)
