"""Who answers the agent's questions when no person does."""

from collections.abc import Callable

from huerto.types import Fact

NOTHING_TO_ADD = "I have nothing to add. Use your own judgement."


def simulated_user(fact: Fact | None) -> Callable[[str], str]:
    """Tells its one fact, and only when it is asked about that."""

    def answer(question: str) -> str:
        if (
            fact
            and question.strip()
            and any(cue.casefold() in question.casefold() for cue in fact.cues or [""])
        ):
            return fact.text
        return NOTHING_TO_ADD

    return answer
