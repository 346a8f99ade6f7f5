from textwrap import indent

import pytest
from designs import BROKEN, SUM

from huerto.designer.replies import program_in

QUOTING = f'RULES = """Answer so:\n```\n12\n```\n"""\n{SUM}'


@pytest.mark.parametrize(
    ("reply", "program"),
    [
        (SUM, SUM),
        (QUOTING, QUOTING),
        (f"Here you are.\n\n{SUM}\n", SUM),
        (f"```python\n{SUM}\n```".replace("\n", "\r\n"), SUM),
        (f"```python\n{BROKEN}\n```\nCorrected:\n```py\n{SUM}\n```\nRun:\n```sh\npython a.py\n```", SUM),
        ("1. The file:\n" + indent(f"```python\n{SUM}\n```", "    "), SUM),
        (f"```python\n{QUOTING}\n```\nThat is all.", QUOTING),
        (f"```python\n{SUM}\n\nif __name__ == '__main__':\n    import sys\n\n    print(sys.argv)\n```", SUM),
        ("Here:\n```python\nclass AEnv(:\n```\nDone.", "class AEnv(:"),
        ("", ""),
    ],
)
def test_a_program_is_found_however_it_is_dressed(reply, program):
    assert program_in(reply) == program
