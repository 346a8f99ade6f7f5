import pytest

from huerto.training.loop import Stage


@pytest.mark.parametrize(("step_s", "steps"), [(1, 100), (4, 40), (10, 20)])
def test_a_stage_stretches_for_the_steps_that_it_wants_but_only_so_far(step_s, steps):
    stage = Stage("warm", 1e-4, seconds=100, steps=None, wanted_steps=40, stretch=2)
    done = [{"seconds": step_s}] * steps
    assert stage.share_done(done[:-1]) < 1 == stage.share_done(done)
