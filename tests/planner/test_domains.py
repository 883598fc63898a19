import pytest

from visprog import Engine, InputError, Perception
from visprog.planner import load_domain

SIZE = '[attributes.size]\nvalues = ["small", "large"]\n'


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "shelf.toml").write_text(text, encoding="utf-8")
        return str(tmp_path / "shelf.toml")

    return write


def test_a_phrase_is_read_through_synonyms_and_plurals():
    named, rest = load_domain("CLEVR").read("Big shiny balls nearby")
    assert (named, rest) == ([("size", "large"), ("material", "metal"), ("shape", "sphere")], ["nearby"])


def test_letter_case_and_stray_spaces_do_not_matter(file):
    domain = load_domain(file('[Attributes.Size]\nValues = ["Small ", "LARGE"]\nSYNONYMS.Large = ["Big"]'))
    assert (domain.name, domain.attribute("size").values) == ("shelf", {"small": (), "large": ("big",)})


def test_perception_settings_may_have_any_letter_case(file):
    assert load_domain(file("[Perception]\nHorizon = 0.1")).perception == Perception(horizon=0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("captoins = []", "Did you mean captions"),
        (SIZE + "synonym = {}", "Did you mean synonyms"),
        (SIZE + 'synonyms.huge = ["vast"]', "'huge' is not among the values of size"),
        ('[attributes.size]\nvalues = ["small"]', "attributes.size.values"),
        ('[attributes.size]\nvalues = ["a", "b", "c"]\nthreshold = 1', "needs two values"),
        ('captions = ["a photo"]', "needs one {} for the object"),
        ("perception.horizn = 1", "no key perception.horizn. Did you mean horizon?"),
        ('perception.things = "magic"', "'detector', 'segmenter' or 'both'"),
        ("perception.second_look = 0.3", "perception.second_look"),
        ("perception.min_area = 5", "perception: min_area and max_area are shares"),
        ("perception.footprint = 25", "footprint is a share"),
        ("perception.horizon = nan", "horizon is a share"),
        ("attributes = 3", "attributes"),
        ("format = 2", "has format 2"),
        ("name = \u201cshelf\u201d", "straight quotes"),
        ("```toml\n" + SIZE + "```", "Remove the code fences"),
        ('name =\u00a0"shelf"', "no-break or wide space"),
        ("", "it is empty"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(file, text, message):
    with pytest.raises(InputError) as caught:
        load_domain(file(text))
    assert "shelf.toml" in str(caught.value) and message in str(caught.value)


def test_an_unknown_domain_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean clevr"):
        load_domain("clever")


def test_settings_win_over_the_domains_choice_of_models(file):
    domain = file('models = {vqa = "a/b", matcher = "c/d"}\noptions.vqa = {x = 1, y = 1}')
    choices = Engine(domain=domain, models={"vqa": "e/f"}, options={"vqa": {"y": 2}}).models.choices
    assert (choices["vqa"].config.model, choices["matcher"].config.model) == ("e/f", "c/d")
    assert choices["vqa"].config.options == {"x": 1, "y": 2}
