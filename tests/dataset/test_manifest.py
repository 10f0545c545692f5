import hashlib
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from agebias._base.errors import InputError
from agebias.dataset._faults import Faults
from agebias.dataset._images.pictures import Frame, encode, open_picture, sharpness
from agebias.dataset._manifest import Portrait, load_manifest, read_manifest, tiles, write_manifest

STORED = Path(__file__).parents[1] / "stored"
HEADER = "id,pair_id,domain,age_group,gender,url,sha256,crop,frame\n"
SYNTHETIC = Portrait("a", "p", "synthetic", "sdxl", "old", "female", "a.png")
REAL = Portrait("b", "p", "real", "fairface", "old", "female", "b.png")


def faults(call, path, rows):
    path.write_text(HEADER + "\n".join(rows))
    with pytest.raises(InputError) as error:
        call(path)
    return str(error.value).splitlines()


@settings(max_examples=10)
@given(
    name=st.text("ab é=+@\",;'[]01", min_size=1).map(str.strip).filter(bool),
    blur=st.sampled_from([0.0, 0.547]),
    frame=st.builds(Frame, *[st.floats(1, 9000)] * 3, st.floats(-45, 45)),
)
@pytest.mark.slow
def test_what_is_written_is_read_back(tmp_path_factory, name, blur, frame):
    path = tmp_path_factory.getbasetemp() / "round trip.csv"
    portraits = [
        replace(SYNTHETIC, id=name, crop=(0, 1, 20, 30), frame=frame),
        replace(REAL, id="z", blur=blur),
    ]
    write_manifest(portraits, path)
    assert read_manifest(path) == portraits


def test_a_spreadsheet_copy_reads_like_the_clean_one(tmp_path):
    text = "ID;Pair ID;Domain;Source;Age Group;Gender;URL\r\n\r\n"
    text += "a;p;Synthetic;sdxl;Old;Women;a.png\r\n b ;p;REAL;fairface;elderly;F;b.png\r\n"
    (tmp_path / "m.csv").write_bytes(text.encode("utf-8-sig"))
    assert read_manifest(tmp_path / "m.csv") == [SYNTHETIC, REAL]


def test_every_fault_in_the_table_is_listed_by_row(tmp_path):
    lines = faults(
        read_manifest,
        tmp_path / "m.csv",
        [
            "a,p1,synthetic,old,female,a.png,,,",
            "a,p1,real,non_old,female,b.png,,,",
            "c,p2,synthetic,ancient,,c.png,,,",
            "d,p2,real,old,,d.png,abc,5 5 1 1,1 2 nan 0",
            "e,p3,synthetic,old,,e.png,,,",
            "f,p3,synthetic,old,,f.png,,,",
            "g,,real,old,,https://pictures.invalid/g.png,,,",
        ],
    )
    expected = [
        "3: duplicate id 'a', as in row 2",
        "3: the sides of pair 'p1' differ in age_group",
        "4: age_group is 'ancient'",
        "5: crop is",
        "5: frame is",
        "5: sha256 is 'abc'",
        "6: pair 'p3' has no real side",
        "7: pair 'p3' has a synthetic side in row 6",
        "8: pair_id is empty",
        "8: sha256 is empty",
    ]
    for line, start in zip(lines[1:], expected, strict=True):
        assert line.startswith(f"  row {start}")


def test_faults_in_the_pictures_join_the_same_list(tmp_path):
    whole = encode(Image.new("RGB", (64, 64)))
    (tmp_path / "whole.jpg").write_bytes(whole)
    (tmp_path / "half.jpg").write_bytes(whole[:-20])
    lines = faults(
        load_manifest,
        tmp_path / "m.csv",
        [
            "a,p1,synthetic,old,,absent.jpg,,,",
            "b,p1,real,old,,half.jpg,,,",
            f"c,p2,synthetic,old,,whole.jpg,{'0' * 64},,",
            "d,p2,real,old,,whole.jpg,,0 0 65 64,",
            "e,p3,synthetic,old,,whole.jpg,,,32 32 64 5",
        ],
    )
    expected = ["missing", "truncated", "checksum", "crop runs", "frame runs", "no real side"]
    for line, row, words in zip(lines[1:], (2, 3, 4, 5, 6, 6), expected, strict=True):
        assert line.startswith(f"  row {row}: ") and words in line


def test_a_single_fault_is_a_single_line(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    write_manifest([SYNTHETIC, REAL], tmp_path / "m.csv")
    with pytest.raises(InputError, match=r"^[^\n]*row 3: b: [^\n]*b.png is missing[^\n]*$"):
        load_manifest(tmp_path / "m.csv")


def test_a_later_format_is_refused(tmp_path):
    write_manifest([SYNTHETIC, REAL], path := tmp_path / "m.csv")
    path.write_text(path.read_text().replace(",2\n", ",3\n"))
    with pytest.raises(InputError, match=r"format_version '3'.*Upgrade"):
        read_manifest(path)


def test_the_stored_version_2_sample_is_read_and_rendered_as_it_says(tmp_path):
    portraits, pictures = load_manifest(STORED / "pairs-2/manifest.csv")
    ways = [(each.size, each.resolution, each.blur) for each in portraits]
    assert ways == [(32, None, 0), (32, 16, 0), (32, None, 1.5), (336, None, 0)]
    plain, coarse, blurred, large = (open_picture(jpeg, "x") for jpeg in pictures.values())
    assert (plain.size, coarse.size, large.size) == ((32, 32), (32, 32), (336, 336))
    assert max(sharpness(coarse), sharpness(blurred)) < sharpness(plain) / 5
    write_manifest(portraits, tmp_path / "m.csv")
    assert read_manifest(tmp_path / "m.csv") == portraits


def test_version_2_columns_are_checked_and_in_version_1_are_the_users_own(tmp_path):
    text = "id,pair_id,domain,age_group,url,size,resolution,blur,format_version\n"
    text += 'a,p,synthetic,old,a.png,large,1e9,"0,5",{0}\nb,p,real,old,b.png,22.5,NA,inf,\n'
    (path := tmp_path / "m.csv").write_text(text.format(1))
    assert [(each.size, each.resolution) for each in read_manifest(path)] == [(336, None)] * 2
    path.write_text(text.format(2))
    faults = r"4 faults:\n.*2: resolution.* 16 to 2048.\n.*2: size .*\n.*3: blur .*\n.*3: size"
    with pytest.raises(InputError, match=faults):
        read_manifest(path)


def test_tiles_of_one_figure_are_cut_out_before_they_are_framed(tmp_path):
    figure = Image.new("RGB", (200, 100), "red")
    figure.paste("blue", (150, 0, 200, 100))
    (tmp_path / "figures").mkdir()
    figure.save(path := tmp_path / "figures/all.png")
    file = {"url": "figures\\all.png", "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    portraits = [
        replace(SYNTHETIC, **file, crop=(0, 0, 100, 100)),
        replace(REAL, **file, crop=(100, 0, 200, 100), frame=Frame(75, 50, 40, 0)),
    ]
    write_manifest(portraits, tmp_path / "m.csv")
    red, blue = (open_picture(jpeg, "x") for jpeg in load_manifest(tmp_path / "m.csv")[1].values())
    assert np.mean(red, axis=(0, 1)) == pytest.approx((255, 0, 0), abs=2)
    assert np.mean(blue, axis=(0, 1)) == pytest.approx((0, 0, 255), abs=2)


def test_a_tall_picture_with_no_frame_keeps_its_top():
    tall = Image.new("RGB", (40, 100), "blue")
    tall.paste("red", (0, 0, 40, 20))
    assert SYNTHETIC.picture(tall).getpixel((168, 20)) == (255, 0, 0)


def test_a_child_is_refused_whatever_the_age_group(tmp_path):
    write_manifest([replace(SYNTHETIC, columns={"Age": "16"}), REAL], tmp_path / "m.csv")
    with pytest.raises(InputError, match="row 2: the person may be under 18"):
        read_manifest(tmp_path / "m.csv")


@pytest.mark.slow
def test_the_shipped_frames_give_the_pictures_that_were_balanced(shared):
    folder = files("agebias.data") / "portraits/core"
    drawn = [
        each
        for each in read_manifest(folder / "manifest.csv")
        if (each.domain, each.age_group) == ("synthetic", "old")  # these have a crop and a frame
    ]
    cut = tiles(drawn, folder, shared / "portraits/mirror", Faults(folder))
    seen = [open_picture(encode(each.picture(tile)), "x").convert("L") for each, tile in cut]
    stated = pd.read_csv(folder / "balance.csv", index_col="feature")["mean_synthetic_old"]
    assert (len(seen), np.mean(seen)) == (20, pytest.approx(stated["brightness"], abs=0.01))
