"""A user's folder of pictures, as people really have them."""

import hashlib
import unicodedata
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import agebias
from agebias._base.errors import InputError
from agebias.dataset._ages import LeftOut, age_group_of
from agebias.dataset._design import select
from agebias.dataset._sources.folders import read_folder
from agebias.dataset._sources.opening import open_study
from agebias.dataset._sources.pool import read_pools
from agebias.dataset._sources.unpaired import REFERENCE, contact_sheet
from tests.planted import paint_folder, paint_reference

CELLS = [f"{domain}/{age}" for domain in ("synthetic", "real") for age in ("old", "non_old")]


def paint(folder, *names, size=(16, 16)):
    """A picture for each name, which no other name shares."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        colour = tuple(hashlib.sha256(name.encode()).digest()[:3])
        Image.new("RGB", size, colour).save(folder / name)
    return folder


def group(*cells):
    try:
        return age_group_of(*cells)
    except LeftOut as reason:
        return str(reason)


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        ("72.0|65|70+|more than 70|>=65|70s|72 years old|65 and over|Elderly", "old"),
        ("70,5|70-120|7.10E+01", "old"),
        ("18|45|45.9|20-29|20 – 29|30 to 39|20s|Non-Old|25 y.o.|(25, 32)|[20, 30)", "non_old"),
        ("46|64|40-49|60-69|60+|40s|(60, 100)", "the age is not wholly"),
        ("17|10-19|under 45|0|child|(15, 20)", "the person may be under 18"),
        ("elfin|1950|Oct-19|-1|2024-03-09", "the age can't be read"),
        ("|NA|unknown", "no age is given"),
    ],
)
def test_ages_are_read_as_people_write_them(cells, found):
    assert [cell for cell in cells.split("|") if not group(cell).startswith(found)] == []


@given(st.integers(0, 110), st.sampled_from(["old", "non_old"]))
def test_the_age_group_wins_but_never_for_a_child(years, given):
    assert group(given, str(years)) == (given if years >= 18 else "the person may be under 18")


def test_without_a_table_the_folders_names_describe_the_pictures(tmp_path):
    elsewhere = paint(tmp_path / "elsewhere", "Men/2.PNG")
    folder = paint(tmp_path / "real", "Old/Women/1.jpg", "Non-Old/3.avif", "middle/4.jpg")
    paint(folder, "Old/Women/._1.jpg", "__MACOSX/Old/1.jpg")
    for name in ("Old/Thumbs.db", "README.md", ".DS_Store"):
        (folder / name).touch()
    (folder / "young").symlink_to(elsewhere)
    portraits, left_out = read_folder(folder)
    assert [(each.id, each.domain, each.age_group, each.gender) for each in portraits] == [
        ("Non-Old/3.avif", "real", "non_old", ""),
        ("Old/Women/1.jpg", "real", "old", "female"),
        ("young/Men/2.PNG", "real", "non_old", "male"),
    ]
    assert [(name, reason[:6]) for name, reason in left_out] == [("middle/4.jpg", "no age")]


def test_a_messy_folder_is_read_and_all_that_is_left_out_is_listed(tmp_path):
    folder = tmp_path / "mine"
    paint(folder, unicodedata.normalize("NFD", "a/José 1.JPG"), "b.png", "c.png", "d.png")
    paint(folder, "stray.png", "mid.png", "e.png", "../outside.png")
    for copy, original in (("copy.png", "b.png"), ("f.png", "e.png")):
        (folder / copy).write_bytes((folder / original).read_bytes())
    (folder / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    (folder / "b.json").write_text('{"seed": 1}')
    (folder / "metadata.csv").write_text(
        "File Name;Age;Gender;Domain;Style;label\n"
        "a\\José 1.JPG;72.0;F;generated;\x1b[1moil;x\n./B.PNG;70+;Woman;real;;\n"
        "c.png;20-29;M;synthetic;ink;y\nd.png;31;;real;;\ncopy.png;70+;F;real;;\n"
        "mid.png;40-49;M;real;;\ngone.png;70;M;real;;\n../outside.png;70;M;real;;\n"
        "e.png;70;M;real;;\nf.png;30;M;real;;\nphone.HEIC;70;M;real;;\n",
        "utf-8-sig",
    )
    study = open_study(str(folder))
    assert (study.default_format, study.notes) == ("auto", ())
    assert pd.DataFrame(study.columns).sort_values("file_name").to_dict("list") == {
        "file_name": ["a/José 1.JPG", "b.png", "c.png", "d.png"],
        "age": ["72", "", "", "31"],
        "style": ["oil", "", "ink", ""],
        "own_label": ["x", "", "y", ""],
    }
    census = "\n".join(study.census)
    for words in (
        "4 are used: 1 old and 1 non-old synthetic ones, 1 old and 1 non-old real ones.",
        "a row has no file in the folder: ../outside.png, gone.png.",
        "a file has no row in the table: stray.png.",
        "a picture is there twice: copy.png (as b.png).",
        "one picture is described in two ways: e.png, f.png.",
        "65 and over: mid.png.",
        "Save it as one of JPEG, PNG, WEBP, TIFF, BMP, GIF, AVIF: phone.HEIC.",
    ):
        assert words in census
    assert open_study(str(folder / "metadata.csv")).digest == study.digest


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file_name,age,domain\n1.png,70,art\n", "row 2: domain is 'art'. Use synthetic or real"),
        ("file,age\n2.png,70\n", "missing column file_name"),
        ("file,mask,age\n1.png,a/3.png,70\n", "file and mask both name pictures"),
        ("file_name,age\n3.png,70\n", "row 2: 3.png could be any of a/3.png, b/3.png"),
        ("file_name,how old\n1.png,70\n", "No age is given .* columns how_old, file_name"),
        ("file_name,age,gender\n1.png,70,1\n", "row 2: gender is the code 1"),
        ("file_name,age,kind\n1.png,70,Real\n", "row 2: kind is real, but no column .* domain"),
        ("file_name,age,domain\n1.png,70,real\n", "no usable non_old real picture"),
    ],
)
def test_a_table_that_gives_no_study_is_refused_with_the_cause(tmp_path, table, message):
    (paint(tmp_path, "1.png", "a/3.png", "b/3.png") / "metadata.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        open_study(str(tmp_path))


def test_synthetic_pictures_alone_meet_the_reference_photographs(tmp_path, monkeypatch):
    paint_reference(tmp_path / "mirror", monkeypatch, 2)
    folder = paint(tmp_path / "mine", "old/1.png", "old/2.png", "old/3.png", "young/4.png")
    study = open_study(str(folder), tmp_path / "mirror")
    assert len({row.pair_id for row in study.rows}) == len(study.portraits) == 4 + 4
    assert "taken as synthetic" in study.notes[0] and "reference photographs" in study.notes[1]
    assert "3 old and 1 non-old synthetic ones, against 2 old and 2 non-old" in study.census[0]
    assert open_study(str(folder), tmp_path / "mirror", Path("decisions")).notes == study.notes


def test_300_pictures_all_meet_every_reference_photograph_with_no_download(tmp_path):
    folder = paint(
        tmp_path / "mine", *(f"{'old' if n % 3 else 'young'}/{n}.png" for n in range(300))
    )
    (mirror := tmp_path / "empty").mkdir()
    study = open_study(folder, mirror)
    domains = {row.pair_id: row.domain for row in study.rows}
    assert Counter(domains.values()) == {"synthetic": 300, "real": len(read_pools([REFERENCE]))}
    assert len(set(study.columns["file_name"].values())) == 300


def test_photographs_alone_are_all_asked_about(tmp_path):
    study = open_study(str(paint(tmp_path, "real/old/1.png", "real/old/2.png", "real/young/3.png")))
    assert len(study.portraits) == 3


def test_a_limit_takes_from_each_domain_and_age_group(tmp_path):
    rows = open_study(paint_folder(tmp_path, synthetic=20, real=4)).rows
    for limit, counts in ((120, [3] * 4), (672, [14, 4] * 2)):
        kept = select(rows, limit, ["ambig"])
        cells = Counter({row.pair_id: (row.age_group, row.domain) for row in kept}.values())
        assert sorted(cells.values()) == sorted(counts) and len(kept) <= limit


def test_a_face_datasets_own_table_serves_and_two_are_asked_about(tmp_path):
    paint(tmp_path, "val/1.jpg", "val/deep/2.jpg", "val/3.jpg")
    (tmp_path / "val/1.json").write_text('{"file": "1.jpg", "seed": 7}')
    (tmp_path / "prompts.csv").write_text("seed,prompt\n7,a face\n")
    table = tmp_path / "label_val.csv"
    table.write_text(
        "File,Age (years),Sex,age_group_confidence\n"
        "val/1.jpg,more than 70,Female,0.9\n2.jpg,20-29,Male,1\n3.jpg,3-9,Male,1\n"
    )
    portraits, left_out = read_folder(tmp_path)
    assert [(each.id, each.age_group, each.gender) for each in portraits] == [
        ("val/1.jpg", "old", "female"),
        ("val/deep/2.jpg", "non_old", "male"),
    ]
    assert left_out == [("val/3.jpg", "the person may be under 18")]
    (tmp_path / "label_train.csv").write_text("image,age\n1.jpg,30\n")
    with pytest.raises(InputError, match=r"label_train\.csv, label_val\.csv\. Pass the one"):
        read_folder(tmp_path)
    assert read_folder(table) == (portraits, left_out)


def test_a_picture_is_used_only_if_all_its_rows_and_names_agree(tmp_path):
    paint(tmp_path, *(f"{n}.png" for n in range(5)), "6.jpg")
    for copy, original in (("2.bmp", "2.png"), ("3.bmp", "3.png"), ("6.png", "6.jpg")):
        Image.open(tmp_path / original).save(tmp_path / copy)
    (tmp_path / "metadata.csv").write_text(
        "file_name,age\n0.png,30\n0.png,3\n1.png,75\n1.png,55\n2.png,75\n2.bmp,30\n"
        "3.png,30\n3.bmp,teen\n4.png,30\n6.jpg,30\n6.png,17\n"
    )
    portraits, left_out = read_folder(tmp_path)
    assert ([each.id for each in portraits], len(left_out)) == (["4.png"], 8)
    assert {name for name, reason in left_out if "under 18" in reason} == {
        *("0.png", "3.png", "3.bmp", "6.jpg", "6.png")
    }
    assert {name for name, why in left_out if "two ways" in why} == {"1.png", "2.png", "2.bmp"}


def test_a_folder_of_children_is_left_out_wherever_it_lies(tmp_path):
    portraits, left_out = read_folder(paint(tmp_path, "young/1.png", "young/Kids/2.png"))
    assert (len(portraits), left_out) == (1, [("young/Kids/2.png", "the person may be under 18")])


@pytest.mark.parametrize("name", ["photos", "a/photos", "a/real_images", "a/SyntheticFaces"])
def test_a_folder_that_only_hints_at_a_domain_is_refused(tmp_path, name):
    paint(tmp_path / name, "old/1.png")
    folder = tmp_path / name.split("/")[0]
    with pytest.raises(InputError, match=f"{Path(name).name} only hints.*column domain"):
        read_folder(folder)
    (folder / "metadata.csv").write_text("file_name,domain\n1.png,synthetic\n")
    assert [each.domain for each in read_folder(folder)[0]] == ["synthetic"]


def test_links_that_lead_back_are_not_followed(tmp_path):
    folder = paint(tmp_path / "mine", "old/1.png", "young/2.png")
    for link, target in (("a", "."), ("b", "."), ("old/up", ".."), ("young/out", "../..")):
        (folder / link).symlink_to(target)
    portraits, left_out = read_folder(folder)
    assert ([each.id for each in portraits], left_out) == (["old/1.png", "young/2.png"], [])


def test_names_hold_no_escape_and_no_folder_of_the_users_machine(tmp_path):
    paint(tmp_path, "\x1b[31mred.png", "b.png")
    (tmp_path / "metadata.csv").write_text(
        f"file_name,age\n\x1b[31mred.png,70\n{tmp_path}/b.png,30\n{tmp_path.parent}/gone.png,30\n"
    )
    portraits, left_out = read_folder(tmp_path)
    assert [each.columns["file_name"] for each in portraits] == ["b.png", "red.png"]
    assert [name for name, _ in left_out] == ["gone.png"]


def test_a_contact_sheet_is_bounded_and_crops_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("agebias.dataset._sources.unpaired.SHEET_PICTURES", 4)
    names = [f"real/{age}/{n}.png" for age in ("old", "young") for n in range(20)]
    for name in names:
        tall = Image.open(paint(tmp_path, name, size=(20, 80)) / name)
        tall.paste("red", (0, 0, 20, 10))
        tall.save(tmp_path / name)
    contact_sheet(open_study(tmp_path), tmp_path / "sheet.jpg")
    sheet = Image.open(tmp_path / "sheet.jpg")
    red, _, blue = sheet.getpixel((120, 80))
    assert sheet.height < 2 * 224 and red > 200 > blue


def test_pictures_are_never_cropped_and_are_read_when_needed(tmp_path):
    study = open_study(str(paint(tmp_path, *(f"{cell}/1.png" for cell in CELLS), size=(20, 3072))))
    assert study.portrait("real/old/1.jpg").size == (10, 1536)
    paint(tmp_path, "real/old/1.png")
    with pytest.raises(InputError, match=r"1\.png was moved or changed"):
        study.portrait("real/old/1.jpg")


def test_rows_and_digest_depend_on_no_order_and_no_name(tmp_path):
    def draw():
        study = open_study(str(tmp_path))
        return study.digest, [(row.pair_id, study.portraits[row.image_path]) for row in study.rows]

    table = pd.read_csv(paint_folder(tmp_path, synthetic=3, real=2) / "metadata.csv")
    before = draw()
    table = table.sample(frac=1, random_state=0)
    names = [
        (tmp_path / old).rename(tmp_path / f"{n}.png").name for n, old in enumerate(table.file_name)
    ]
    table.assign(file_name=names).to_json(tmp_path / "metadata.jsonl", orient="records", lines=True)
    with pytest.raises(InputError, match="describe one folder"):
        draw()
    (tmp_path / "metadata.csv").unlink()
    assert draw() == before


@pytest.mark.slow
def test_load_keeps_the_users_columns_and_follows_their_changes(tmp_path):
    table = paint_folder(tmp_path, synthetic=1, real=1) / "metadata.csv"
    assert agebias.load(tmp_path)[0]["style"] == "oil"
    table.write_text(table.read_text().replace("oil", "chalk"))
    assert agebias.load(tmp_path)[0]["style"] == "chalk"
