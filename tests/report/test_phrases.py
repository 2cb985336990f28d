import pytest

from torchkiln.report.phrases import duration, flops, fold_modules


@pytest.mark.parametrize(
    ("paths", "folded"),
    [
        (["b.1.norm", "head", "b.0.norm"], ["b.{0,1}.norm", "head"]),
        ([f"b.{n}" for n in (0, 1, 2, 10, 5, 11)], ["b.{0-2,5,10,11}"]),
        (["b.0.e.0", "b.1.e.0", "b.0.e.1"], ["b.{0,1}.e.0", "b.0.e.1"]),
        (["conv1", "conv2", "1a.x"], ["conv1", "conv2", "1a.x"]),
    ],
)
def test_module_paths_fold_without_loss(paths, folded):
    assert fold_modules(paths) == folded


def test_units():
    assert [flops(each) for each in (0, 131072, 2e18)] == ["0 FLOP", "131.1 kFLOP", "2000.0 PFLOP"]
    assert [duration(each) for each in (0.004, 6.44, 600)] == ["4 ms", "6.4 s", "10.0 min"]
