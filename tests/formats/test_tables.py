import pytest
from hypothesis import given
from hypothesis import strategies as st

from baod_d2 import InputError
from baod_d2.formats.annotations import box_csv, tags_csv
from baod_d2.formats.annotations.exports import read_document
from baod_d2.formats.annotations.tags_csv import join_tags, split_tags
from baod_d2.formats.limits import MAX_IMAGES
from baod_d2.formats.records import Problems, clean_name
from baod_d2.formats.tables import write_csv

BOXES = "image,class,xmin,ymin,xmax,ymax\n"


@pytest.mark.parametrize(
    "text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,64,48,dog,8,12,24,36",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\ndog,8,12,16,24,a.jpg,64,48",
        "My boxes\n\nFile Name;Label;X1;Y1;X2;Y2;Remarks\r\na.jpg;dog;24,0;36;8;12,00;blurred\r\n;;;;;;\r\n",
        "image,class_id,class_name,x_center,y_center,w,h\na.jpg,3,dog,0.25,0.5,0.25,0.5",
        "ImageID,LabelName,XMin,XMax,YMin,YMax\na,dog,0.125,0.375,0.25,0.75",
        'image,label,width,height,bbox_x,bbox_y,bbox_width,bbox_height,score\na.jpg,"dog" ,64,48,8,12,16,24,',
    ],
)
def test_boxes_in_each_layout(folder, text):
    folder.images("a.jpg", "unlisted.jpg")
    folder.write("boxes.csv", text)
    assert folder.read("boxes.csv") == {"a.jpg": [("dog", 8, 12, 24, 36)]} and not folder.warnings
    assert folder.read() == {"a.jpg": [("dog", 8, 12, 24, 36)], "unlisted.jpg": None}


def test_rows_without_a_box_and_rows_with_a_score(folder):
    folder.images("a.jpg", "empty.jpg", "blank.jpg")
    folder.write("x.csv", f'{BOXES[:-1]},conf\na.jpg,"dog, small",8,12,24,36,0.9\nempty.jpg,no_objects\nblank.jpg,,,,,')
    assert folder.read() == {"a.jpg": [("dog, small", 8, 12, 24, 36)], "empty.jpg": [], "blank.jpg": None}
    assert "model-labelled (a.jpg)" in folder.warnings


@pytest.mark.parametrize(
    "text",
    [
        "image,cat,dog\na.jpg,1.0,1.0\nb.jpg,0.0,-1.0",
        "image;cat;dog\na.jpg;1,0;TRUE\nb.jpg;0,0;",
        ",id,image,cat,dog,Remarks\n0,0,a.jpg,1,1,x\n1,1,b.jpg,0,0,",
        "image,cat,Weather,dog\na.jpg,x,rain,x\nb.jpg,0,,0",
        'image,tags\na.jpg,"[cat,dog]"\nb.jpg,[no_objects]',
        ",image,labels\n0,a.jpg,\"['cat', 'dog']\"\n1,b.jpg,['no_objects']",
    ],
)
def test_tags_as_programs_write_them(folder, text):
    folder.images("a.jpg", "b.jpg")
    folder.write("x.csv", text)
    assert folder.read("x.csv") == {"a.jpg": {"cat", "dog"}, "b.jpg": set()}


def test_ones_and_zeros_under_label_are_not_taken_for_classes_in_silence(folder):
    folder.images("a.jpg", "b.jpg", "c.jpg")
    folder.write("x.csv", "image,label\na.jpg,1.0\nb.jpg,0.0\nc.jpg,1")
    assert folder.read() == {"a.jpg": {"1"}, "b.jpg": {"0"}, "c.jpg": {"1"}} and "two classes" in folder.warnings


@given(st.lists(st.text(",;|\"'[] ab", min_size=1).map(clean_name).filter(bool), max_size=4))
def test_any_names_read_back_from_their_cell(names):
    assert split_tags(join_tags(names)) == names


def test_a_class_with_a_comma_survives_a_table_and_a_typist(folder):
    folder.images("a.jpg")
    write_csv(folder.path / "x.csv", ("image", "tags"), [{"image": "a.jpg", "tags": join_tags(["gull, young", "cat"])}])
    assert folder.read() == {"a.jpg": {"gull, young", "cat"}}
    folder.write("classes.txt", "cat\ngull\ngull, young\n")
    folder.write("x.csv", "image,tags\na.jpg,Gull,young,cat")
    assert folder.read() == {"a.jpg": {"gull, young", "cat"}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('Title\nimage,tags\na.jpg,cat\nb.jpg,"dog\nc.jpg,cat\n', "row 4: is not well-formed"),
        ("image,cat\na.jpg,1\n\nb.jpg,maybe", "row 4: 'maybe' under 'cat'"),
        ("image,Remarks\na.jpg,blurred", "no column is headed 'tags'"),
        (BOXES + "a.jpg,dog,1,2,3,4\na.jpg,dog,1,2,,4", "row 3: xmax is missing"),
        (BOXES + 'a.jpg,dog,"1,234",2,3,4', "row 2: xmin is '1,234'"),
        (BOXES + "a.jpg,,1,2,3,4", "row 2: names no class"),
        (BOXES + "a.jpg,7,1,1,2,3,4", "row 2: has more cells"),
        (BOXES[:-1] + ",angle\na.jpg,dog,1,2,3,4,30", "row 2: holds a turned box"),
        ('image,class,bbox\na.jpg,dog,"[1,2,3,4]"', "which columns give their four sides"),
        ('image,annotator,annotation_id,label\na.jpg,1,1,"[{""x"": "', "row 2: a cell of results"),
        ("image,tags\n" + "a.jpg,cat\n" * 4, "limit of 3 rows"),
        ("image,tags\na.jpg,a|b|c", "limit of 2 classes"),
        ("image,a,b,c\n", "limit of 2 classes"),
        (BOXES + "".join(f"a.jpg,{name},1,2,3,4\n" for name in "abc"), "limit of 2 classes"),
    ],
)
def test_a_fault_is_named_with_its_row(folder, monkeypatch, text, cause):
    for module in (tags_csv, box_csv):
        monkeypatch.setattr(module, "MAX_IMAGES", 3)
        monkeypatch.setattr(module, "MAX_CLASSES", 2)
    folder.write("x.csv", text)
    with pytest.raises(InputError, match=rf"x\.csv: .*{cause}"):
        folder.read("x.csv")


def test_open_images_boxes_are_peoples_and_take_the_names_beside_them(folder):
    folder.images("train/a.jpg")
    header = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n"
    path = folder.write("boxes.csv", header + "a,xclick,/m/1,1,0.125,0.375,0.25,0.75,0\na,xclick,/m/1,1,0,1,0,1,1")
    folder.write("oidv6-class-descriptions.csv", "/m/0;Cat, big\n/m/1;Dog")
    assert folder.read("boxes.csv") == {"train/a.jpg": [("Dog", 8, 12, 24, 36), ("Dog", 0, 0, 64, 48)]}
    [entry] = read_document(path, Problems())
    assert [box.crowd for box in entry.label.boxes] == [False, True] and not entry.model_labelled
    [entry] = read_document(folder.write("boxes.csv", header + "a,model,/m/1,0.4,0,1,0,1,0"), Problems())
    assert entry.model_labelled and entry.label.boxes[0].score == 0.4


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_a_table_past_its_limit_is_refused_before_its_rows_are_parsed(folder, end):
    path = folder.write("tags.csv", f'image,tags{end}"a" b,cat{end}' + f"a,b{end}" * (MAX_IMAGES + 100))
    with pytest.raises(InputError, match="limit of 2,000,000 rows"):
        read_document(path, Problems())
