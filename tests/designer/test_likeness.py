import pytest

from huerto.designer.likeness import Shape, diversity, is_near, likeness

PROGRAM = """
class PearEnv(Quiz):
    words = ["pear", "plum", "quince", "medlar"]

    def ask(self, dice):
        a, b = dice.randint(2, 9), dice.randint(10, 40)
        self.fruit = dice.choice(self.words)
        return f"Of {b} {self.fruit}, {a} fall. How many stay?", max(b - a, 0)
"""
RENAMED = '''
from bases import Quiz
class Orchard(Quiz):
  """Another story."""
  kinds = ['pear', 'plum',
           'quince', 'medlar',]  # a comment
  def ask(self, rng: Random) -> tuple:
    (lost, count) = rng.randint(2, 9), rng.randint(10, 40)
    self.count = rng.choice(self.kinds)
    return (f'Of {count} {self.count}, {lost} fall. How many stay?', max(count-lost, 0))
'''
SHAPE = Shape.of(PROGRAM)


def test_names_comments_and_layout_do_not_count():
    assert Shape.of(RENAMED) == SHAPE
    assert likeness(SHAPE, Shape.of(RENAMED)) == 1


@pytest.mark.parametrize(
    ("old", "new", "is_copy"),
    [
        ("40", "50", True),
        ("plum", "fig", True),
        ("stay", "remain", True),
        ('"plum"', '"plum", "fig"', True),
        ("b - a", "b + a", False),
        ("b - a", "a - b", False),
        ("max", "min", False),
        ("Quiz", "Hunt", False),
        ('"pear", "plum", "quince"', '"mast", "keel", "rudder"', False),
    ],
)
def test_a_copy_keeps_both_the_logic_and_the_words(old, new, is_copy):
    other = Shape.of(PROGRAM.replace(old, new))
    assert is_near(SHAPE, other) == is_near(other, SHAPE) == is_copy
    assert 0 < likeness(SHAPE, other) == likeness(other, SHAPE) < 1


def test_a_long_program_with_one_more_line_is_a_copy():
    long = PROGRAM * 8
    assert is_near(Shape.of(long), Shape.of(long.replace("a, b =", "unused = None\n        a, b =", 1)))


ODD = ["", "\0", "\ud800", "def (", "(" * 5000, "-" * 9000 + "1", "a" + ".b" * 2000, "x = 0x" + "f" * 9000]


@pytest.mark.parametrize("text", ODD, ids=range(len(ODD)))
def test_any_text_has_a_shape(text):
    shape = Shape.of(text)
    assert likeness(shape, shape) == 1 and is_near(shape, shape) and not is_near(shape, SHAPE)


def test_diversity_is_the_share_of_programs_that_are_distinct():
    assert diversity([PROGRAM, RENAMED] * 5) == pytest.approx(0.1)
    assert diversity(["one (", "two )"] * 2) == pytest.approx(0.5)
    assert diversity([PROGRAM]) == 1 and diversity([]) == 0
