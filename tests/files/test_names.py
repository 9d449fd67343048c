import pytest

from floodprone.files.names import distinct_names, safe_name


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("2020年 洪水", "2020年_洪水"),
        ("Lu\N{COMBINING TILDE} lụt", "Lũ_lụt"),
        ("बाढ़ / น้ำท่วม", "बाढ़_น้ำท่วม"),
        ("../..\\rise: 0.5 m.", "rise_0.5_m"),
        ("CON", "named_CON"),
        ("?!", "unnamed"),
    ],
)
def test_a_name_keeps_its_words_in_any_script_and_nothing_that_a_path_would_act_on(name, safe):
    assert safe_name(name) == safe


def test_names_that_one_folder_would_confuse_are_numbered():
    assert distinct_names(["a", "A", "a_2", "b"]) == ["a", "A_2", "a_2_2", "b"]
