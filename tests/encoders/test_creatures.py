import numpy as np
import pytest

from fieldmark import InputError
from fieldmark.creatures import draw_world, world
from fieldmark.creatures.drawing import TRAITS, draw_creature
from fieldmark.readers import read_classes, read_data


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(world, "N_SEEN", 2)
    monkeypatch.setattr(world, "N_UNSEEN", 1)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_readers_understand_it(tmp_path):
    draw_world(tmp_path)
    classes = read_classes(tmp_path / "classes.csv")
    seen = np.isin(classes.names, read_data(tmp_path / "train").y)
    assert (seen.sum(), len(classes)) == (50, 60)
    assert set(read_data(tmp_path / "test").y) == set(classes.names)
    assert len(np.unique(classes.traits, axis=0)) == 60
    assert classes.traits[seen].sum(axis=0).min() >= 3


def test_each_unseen_species_has_a_look_alike():
    traits = np.array(
        [list(each.values()) for each in world.invent_species(np.random.default_rng(0)).values()]
    )
    differences = (traits[world.N_SEEN :, None] != traits).sum(axis=2)
    assert (differences[:, world.N_SEEN :] == 1).any(axis=1).all()
    assert (differences[:, : world.N_SEEN] <= 2).any(axis=1).all()


def test_every_trait_shows():
    def picture(**changes):
        traits = {trait: values[0] for trait, values in TRAITS.items()} | changes
        return draw_creature(traits, np.random.default_rng(1)).tobytes()  # Here, nothing is hidden.

    for trait, values in TRAITS.items():
        assert len({picture(**{trait: value}) for value in values}) == len(values)


def test_drawing_again_completes_the_same_world(tmp_path, small):
    draw_world(tmp_path)
    (tmp_path / "creatures.fieldmark").write_text("a model")
    (tmp_path / "train" / "Thumbs.db").write_text("Windows was here")
    before = contents(tmp_path)
    next(tmp_path.glob("test/*/*")).unlink()
    draw_world(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("drawn", [False, True])
@pytest.mark.parametrize("file", ["classes.csv", "train/heron/1.jpg"])
def test_a_users_files_are_left_alone(tmp_path, small, drawn, file):
    if drawn:
        draw_world(tmp_path)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="new or empty folder"):
        draw_world(tmp_path)
    with pytest.raises(InputError, match="another folder"):
        draw_world(tmp_path / file)
    assert contents(tmp_path) == before
