from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from omg.component import build
from omg.evaluation.metrics import ccc, mse
from omg.models.either import SvrOrForest
from omg.models.forest import Forest
from omg.models.networks import Lstm, Mlp
from omg.models.reduction import KernelPca
from omg.models.regressor import Examples, Regressor, Task
from omg.models.selection import RReliefF
from omg.models.svr import Svr
from tests.making import CPU


def make_task(rule=lambda x: np.tanh(x[:, 0] - x[:, 1]), steps=None, noise=0.05, scale=(-1, 1)):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 6)).astype("f")
    y = np.interp(rule(x) + rng.normal(0, noise, len(x)), (-1, 1), scale)
    if steps:  # only the first step tells
        x = np.concatenate([x[:, None], np.zeros((len(x), steps - 1, 6), "f")], axis=1)
    train, validation = Examples(x[:200], y[:200]), Examples(x[200:], y[200:])
    return Task("valence", scale, train, validation, 0, CPU, lambda *_: None)


MAKERS = {
    "mlp": lambda: Mlp(hidden=32, dropout=0, max_epochs=30),
    "lstm": lambda: Lstm(hidden=16, depth=2, dropout=0, learning_rate=0.02, max_epochs=15),
    "svr": lambda: Svr(kernel=["linear", "rbf"], C=[1, 8], epsilon=[0.1, 0.2]),
    "linear_svr": lambda: Svr(kernel="linear"),
    "ranked_svr": lambda: Svr(selector=RReliefF(), scaling="range"),
    "forest": lambda: Forest(trees=[10, 30], depth=[3, 8], max_features=1.0),
    "either": lambda: SvrOrForest(svr=Svr(), forest=Forest(trees=10)),
}


@pytest.mark.parametrize("scale", [(-1, 1), (0, 100)])
@pytest.mark.parametrize("kind", MAKERS)
def test_it_learns_stays_on_the_scale_and_reloads(kind, scale, tmp_path):
    regressor, task = MAKERS[kind](), make_task(steps=3 if kind == "lstm" else None, scale=scale)
    regressor.fit(task)
    inputs = task.validation.inputs
    predicted = regressor.predict(inputs)
    assert ccc(task.validation.labels, predicted) > 0.85
    wild = regressor.predict(1000 * inputs)
    assert scale[0] - 1e-4 <= wild.min() <= wild.max() <= scale[1] + 1e-4

    regressor.save(tmp_path)
    loaded = build(Regressor, regressor.spec(), "regressor")
    loaded.load(tmp_path, CPU)
    assert loaded.predict(inputs) == pytest.approx(predicted, abs=1e-9)
    assert loaded.predict(inputs[:1]) == pytest.approx(predicted[:1], abs=1e-4)


def test_training_stops_early_and_restores_the_best_epoch():
    curve = {}
    task = replace(make_task(noise=1), log=lambda values, epoch: curve.update({epoch: values}))
    regressor = Mlp(hidden=256, patience=3, max_epochs=100)
    best = regressor.fit(task).settings["epoch"]
    scores = {epoch: values["epoch_validation_ccc"] for epoch, values in curve.items()}
    assert best == max(scores, key=scores.get) == len(scores) - 3
    restored = ccc(task.validation.labels, regressor.predict(task.validation.inputs))
    assert restored == pytest.approx(scores[best], abs=1e-5)


def test_the_shared_kernels_score_as_plain_svrs_do():
    task = make_task()
    grid = {
        "kernel": ["linear", "rbf"],
        "C": [0.5, 4, 2048],
        "gamma": [0.25, 2],
        "epsilon": [0.1, 0.4],
    }
    regressor = Svr(clip_percentile=0, iterations_per_row=10_000, **grid)
    trials = regressor.fit(task).trials
    assert len(trials) == 3 * 3 * 2
    x, y = task.train.inputs.astype(float), task.train.labels
    scaler = StandardScaler().fit(x)
    held = scaler.transform(task.validation.inputs.astype(float).clip(x.min(0), x.max(0))) / 6**0.5
    for trial in trials.itertuples():
        svr = SVR(kernel=trial.kernel, C=trial.C, gamma=trial.gamma, epsilon=trial.epsilon)
        predicted = svr.fit(scaler.transform(x) / 6**0.5, y).predict(held).clip(y.min(), y.max())
        assert trial.validation_mse == pytest.approx(
            mse(task.validation.labels, predicted), rel=0.02
        )
    final = mse(task.validation.labels, regressor.predict(task.validation.inputs))
    assert final == pytest.approx(trials["validation_mse"].min(), rel=0.01)


def test_a_slow_fit_is_cut_short_reported_and_not_chosen(capsys):
    choice = Svr(kernel="linear", C=[0.1, 1e6, 1e7], iterations_per_row=1).fit(make_task(noise=1))
    assert choice.trials["status"].tolist() == ["fitted", "cut short", "skipped"]
    assert choice.settings["C"] == 0.1
    assert (
        "2 of 3 SVR settings were cut short or skipped (linear from C=1e+06)"
        in capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("metric", "continuous", "column"),
    [(None, False, "mse"), (None, True, "pcc"), ("ccc", False, "ccc")],
)
def test_the_metric_chooses(metric, continuous, column):
    task = replace(make_task(noise=1), continuous=continuous)
    choice = Svr(metric=metric, C=[0.01, 0.3, 30], gamma=[0.1, 1]).fit(task)
    scores = choice.trials[f"validation_{column}"]
    best = choice.trials.loc[scores.idxmin() if column == "mse" else scores.idxmax()]
    assert (choice.settings["C"], choice.settings["gamma"]) == (best["C"], best["gamma"])


def test_the_ranking_keeps_the_features_that_matter():
    assert Svr(selector=RReliefF(), scaling="range").fit(make_task()).settings["features"] == 2


def test_one_forest_gives_the_scores_of_each_size():
    task = make_task()
    trials = Forest(trees=[5, 120], depth=[1, 2, 4], max_features=1.0).fit(task).trials
    assert len(trials) == 6
    for trial in trials.itertuples():
        forest = RandomForestRegressor(trial.trees, max_depth=trial.depth, random_state=0)
        predicted = forest.fit(task.train.inputs, task.train.labels).predict(task.validation.inputs)
        assert trial.validation_mse == pytest.approx(
            mse(task.validation.labels, predicted), rel=0.01
        )


@pytest.mark.parametrize(
    ("rule", "winner"), [(lambda x: x[:, 0] / 3, "svr"), (lambda x: np.sign(x[:, 0]), "forest")]
)
def test_the_better_of_svr_and_forest_is_kept(rule, winner):
    either = SvrOrForest(svr=Svr(kernel="linear"), forest=Forest(trees=20, max_features=1.0))
    assert either.fit(make_task(rule)).settings["regressor"] == winner


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_kernel_pca_matches_scikit_learn_and_is_capped_by_the_rows(kernel):
    x = np.random.default_rng(0).normal(0.3, 0.1, (40, 100)).astype("f")
    reduction = KernelPca(kernel=kernel)
    assert reduction.fit(list(x[:30])) == 29
    expected = KernelPCA(29, kernel=kernel, gamma=0.5).fit(x[:30].astype(float)).transform(x[30:])
    assert reduction.transform(x[30:]) == pytest.approx(expected, abs=1e-4)
