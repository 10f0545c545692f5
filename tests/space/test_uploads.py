"""What becomes of a visitor's zip, or of their several files."""

import io
import zipfile

import pytest

from agebias._base.errors import InputError
from agebias.space import _uploads


class Unmarked(zipfile.ZipInfo):
    """A name in an encoding that the zip does not state."""

    encoding = "cp932"

    def _encodeFilenameFlags(self):
        return self.filename.encode(self.encoding), 0


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return [("mine.zip", content.getvalue())]


@pytest.fixture
def unpack(tmp_path_factory):
    def upload(name, content):
        (path := tmp_path_factory.mktemp("upload") / "file").write_bytes(content)
        return _uploads.Upload(name, path)

    def call(files, home, sheet=None):
        return _uploads.unpack([upload(*each) for each in files], sheet and upload(*sheet), home)

    return call


def names(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def test_a_zip_of_a_folder_is_that_folder_and_a_chosen_sheet_replaces_its_own(unpack, tmp_path):
    (of_macos := Unmarked("set/é.png")).encoding = "utf-8"
    files = ["set/", of_macos, "set\\b\\2.png", "set/ages.csv", "__MACOSX/set/._é.png"]
    folder = unpack(zipped(dict.fromkeys(files, b"")), tmp_path, ("ages.csv", b"chosen"))
    assert (folder.name, names(folder)) == ("set", ["ages.csv", "b/2.png", "é.png"])
    assert (folder / "ages.csv").read_text() == "chosen"


def test_a_link_in_a_zip_is_a_file_like_any_other(unpack, tmp_path):
    link = zipfile.ZipInfo("a.png")
    link.external_attr = 0o120777 << 16
    assert (unpack(zipped({link: "../b.png"}), tmp_path) / "a.png").read_text() == "../b.png"


@pytest.mark.parametrize(
    ("uploads", "words"),
    [
        (lambda: zipped({"../a.png": ""}), "lies outside"),
        (lambda: zipped({"/a.png": ""}), "lies outside"),
        (lambda: zipped({"C:a.png": ""}), "lies outside"),
        (lambda: zipped({f"{n}.png": "" for n in range(201)}), "201 pictures"),
        (lambda: zipped({"a.png": bytes(101 * 2**20)}), "101 MB"),
        (lambda: zipped({"a.png": ""}, zipfile.ZIP_BZIP2), "plain zip"),
        (lambda: [("mine.zip", zipped({"a.png": ""})[0][1][:40])], "only part of one"),
        (lambda: zipped({Unmarked("写真0.png"): ""}), "mine.zip are in a Windows code page"),
        (lambda: [("ages.csv", b"")], "Choose some pictures"),
    ],
)
def test_what_does_not_fit_is_refused_before_anything_is_written(unpack, tmp_path, uploads, words):
    with pytest.raises(InputError, match=words):
        unpack(uploads(), tmp_path / "home")
    assert names(tmp_path) == []


def test_a_start_leaves_a_running_servers_uploads_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with _uploads.own_temporary_folder():
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
        with _uploads.own_temporary_folder():
            assert len([*tmp_path.iterdir()]) == 2
    assert not [*tmp_path.iterdir()]
