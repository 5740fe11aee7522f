import pytest

from gym_bandits.style import natural_key


@pytest.mark.parametrize(
    "names",
    [
        ["0", "01", "1", "2", "10", "control"],
        ["arm 2", "Arm 10", "B", "b", "c"],
        ["-10", "-2", "0.25", "0.5", "1"],
        ["page-2", "page-10"],
        ["v1.2.9", "v1.2.10", "v1.10.0"],
        ["", "9" * 5000, "x²"],
    ],
)
def test_names_sort_as_people_expect(names):
    backwards = names[::-1]
    assert sorted(backwards, key=natural_key) == names
