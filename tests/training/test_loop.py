import numpy as np
import pytest
import torch
from torch import nn

import fieldmark as fm
from fieldmark.training import (
    MLP,
    Run,
    Step,
    checkpoints,
    descent,
    freeze,
    products,
    restore,
    to_arrays,
    train,
    train_in_stages,
)


def regression(run, sizes=(4, 8, 2), calls=None, **options):
    net = MLP(run, sizes)

    def loss():
        if calls is not None:
            calls.append(run.iteration)
        x = run.normal(16, sizes[0])
        return (net(x) - x[:, : sizes[-1]]).square().mean()

    return net, [Step("fit", net.parameters(), loss, 0.01, **options)]


@pytest.mark.parametrize(
    ("options", "reference"),
    [
        ({"betas": (0.5, 0.9)}, lambda p: torch.optim.Adam(p, 0.01, (0.5, 0.9))),
        (
            {"optimizer": "amsgrad", "betas": (0.9, 0.5)},
            lambda p: torch.optim.Adam(p, 0.01, (0.9, 0.5), amsgrad=True),
        ),
        ({"weight_decay": 0.1, "clip_value": 0.02}, lambda p: torch.optim.Adam(p, 0.01, weight_decay=0.1)),
        (
            {"optimizer": "sgd", "weight_decay": 0.1, "clip_norm": 0.1},
            lambda p: torch.optim.SGD(p, 0.01, weight_decay=0.1),
        ),
    ],
)
def test_updates_equal_those_of_a_plain_torch_loop(options, reference):
    run = Run(1)
    ours, steps = regression(run, repeats=2, **options)
    train(run, ours, steps, 10)
    plain, [step] = regression(Run(1))
    optimizer = reference(plain.parameters())
    for _ in range(20):
        optimizer.zero_grad()
        step.loss().backward()
        nn.utils.clip_grad_value_(plain.parameters(), options.get("clip_value", np.inf))
        nn.utils.clip_grad_norm_(plain.parameters(), options.get("clip_norm", 1e9))
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_huge_layers_learn_as_plain_ones_do_also_through_a_second_derivative(monkeypatch, precision):
    def learn():
        run = Run(1, precision=precision)
        net = MLP(run, (256, 200, 170, 1))
        start = nn.utils.parameters_to_vector(net.parameters()).detach()

        def loss():
            x = run.normal(2, 8, 256).requires_grad_()
            [slope] = torch.autograd.grad(net(x).sum(), x, create_graph=True)
            return {"fit": (net(x) - 1).square().mean() + net(-x).mean(), "slope": 30 * slope.square().sum()}

        train(run, net, [Step("fit", net.parameters(), loss, 1e-3, clip_value=0.05, average=True)], 3)
        return nn.utils.parameters_to_vector(net.parameters()).detach() - start

    plain = learn()
    monkeypatch.setattr(products, "_HUGE", 2**15)
    monkeypatch.setattr(descent, "_SLICE", 2**13)
    assert (learn() - plain).norm() < (1e-3 if precision == "float32" else 0.1) * plain.norm()


def test_averaging_hands_back_a_weighted_mean_and_training_goes_on_from_the_latest():
    x = nn.Parameter(torch.zeros(1))
    step = Step("slide", [x], x.sum, 1, optimizer="sgd", average=True)
    means = [x.item() for _ in train_in_stages(Run(), nn.Module(), [step], [1, 2, 3])]
    assert means == pytest.approx([-1, -1.9, -(1.9 * 2 + 3 * 9) / 11])


def test_a_schedule_scales_the_rate():
    x = nn.Parameter(torch.zeros(1))
    step = Step("slide", [x], x.sum, 0.5, optimizer="sgd", schedule=lambda iteration: iteration)
    train(Run(), nn.Module(), [step], 4)
    assert x.item() == -0.5 * (0 + 1 + 2 + 3)


def test_bfloat16_follows_float32_and_counts_a_direct_weight_penalty():
    moves = []
    for precision in ("float32", "bfloat16"):
        run = Run(0, precision=precision)
        net, x = MLP(run, (256, 256, 2)), run.normal(8, 256)
        weight = net.linears[0].weight
        start = weight.detach().clone()

        def loss(net=net, x=x, weight=weight):
            return {"fit": net(x).square().mean(), "penalty": 1e-3 * weight.square().sum()}

        train(run, net, [Step("fit", net.parameters(), loss, 0.05, optimizer="sgd")], 5)
        moves.append(weight.detach() - start)
        assert net.linears[0].raw(x).dtype == torch.float32
    assert 0 < (moves[0] - moves[1]).norm() < 0.05 * moves[0].norm()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_pauses_change_nothing_and_the_global_generator_is_untouched(precision):
    before, ends = torch.get_rng_state(), []
    for stops in ([9], [0, 2, 5, 9]):
        run = Run(3, precision=precision)
        net, steps = regression(run, (256, 128, 2), average=True)
        assert list(train_in_stages(run, net, steps, stops)) == stops
        ends.append(net.state_dict())
    torch.testing.assert_close(*ends, rtol=0, atol=0)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_broken_run_resumes_with_the_same_result_at_every_stop(tmp_path, monkeypatch, precision):
    monkeypatch.setattr(checkpoints.Checkpoints, "is_due", lambda self, stop: bool(self.folder))

    def stages(folder, calls=None, prepare=None):
        run = Run(3, precision=precision, checkpoints=folder)
        net, steps = regression(run, (256, 128, 2), calls, prepare=prepare, average=True)
        return [to_arrays(net) for _ in train_in_stages(run, net, steps, [3, 8, 10])]

    first, second = [], []

    def interrupt():
        if len(first) == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stages(tmp_path, first, interrupt)
    np.testing.assert_equal(stages(tmp_path, second), stages(None))
    assert second == [6, 7, 8, 9]

    (tmp_path / "1-8.safetensors").write_bytes(b"cut short")
    with pytest.warns(fm.FieldmarkWarning, match="damaged"):
        np.testing.assert_equal(stages(tmp_path), stages(None))


def test_a_checkpoint_of_other_networks_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    first, second, calls = Run(checkpoints=tmp_path), Run(checkpoints=tmp_path), []
    train(first, *regression(first), 2)
    with pytest.warns(fm.FieldmarkWarning, match="other networks"):
        train(second, *regression(second, (4, 9, 2), calls), 2)
    assert calls == [0, 1]


def test_training_goes_on_when_checkpoints_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
    (tmp_path / "file").touch()
    run = Run(checkpoints=tmp_path / "file" / "folder")
    with pytest.warns(fm.FieldmarkWarning, match="without checkpoints"):
        train(run, *regression(run), 3)
    assert run.iteration == 3


def test_divergence_names_the_loss_the_step_and_the_iteration():
    x = nn.Parameter(torch.tensor(1.5))
    step = Step("slide", [x], lambda: {"calm": x, "root": 0 * x.sqrt().detach()}, 1, optimizer="sgd")
    with pytest.raises(fm.DivergenceError, match="iteration 3: the 'root' loss became nan in the slide step"):
        train(Run(), nn.Module(), [step], 10)


def test_a_last_update_that_is_not_finite_is_caught():
    x = nn.Parameter(torch.zeros(()))
    with pytest.raises(fm.DivergenceError, match="weights stopped being finite"):
        train(Run(), nn.Module(), [Step("root", [x], x.sqrt, 1)], 1)


def test_progress_shows_each_loss(monkeypatch):
    shown = []
    monkeypatch.setattr("tqdm.tqdm.set_postfix", lambda self, figures, refresh: shown.append(figures))
    x = nn.Parameter(torch.tensor(3.0))
    with fm.show_progress():
        train(Run(), nn.Module(), [Step("slide", [x], lambda: {"height": x * 1}, 1, optimizer="sgd")], 2)
    assert shown == [{"height": 3}, {"height": 2}]


def test_frozen_and_restored_networks_compute_the_same():
    def build(run):
        return MLP(run, (3, 5, 2), output="sigmoid")

    net, x = build(Run(2)).eval(), Run().normal(4, 3)
    torch.testing.assert_close(restore(build, to_arrays(net))(x), net(x))
    np.testing.assert_allclose(freeze(net)(x.numpy()), net(x).detach(), rtol=1e-5)
