"""A LoRA over a pretrained model: only the adapter is trained and stored."""

import flax.linen as nn
import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from jaxcap import InputError, fit, load_config, load_run
from jaxcap.models import Pretrained
from jaxcap.models.captioner import check_frozen, frozen_record, with_frozen, without_frozen
from tests.reference import normal
from tests.training.test_seams import Bigram
from tests.training.trainers import latest_params


class LoRA(nn.Module):
    features: int

    @nn.compact
    def __call__(self, x):
        low = nn.Dense(8, use_bias=False, name="down")(x)
        up = nn.Dense(self.features, use_bias=False, kernel_init=nn.initializers.zeros, name="up")
        return nn.Dense(self.features, use_bias=False, name="base")(x) + up(low)


class Adapted(Bigram):
    revision: str = "1"

    def setup(self):
        self.look, self.logits = LoRA(16), LoRA(self.vocabulary_size)
        self.embed = nn.Embed(self.vocabulary_size, 16)

    @property
    def pretrained(self):
        return Pretrained("toy/bigram", self.revision)

    def load_frozen(self):
        seed, words = int(self.revision), self.vocabulary_size
        return {
            "embed": {"embedding": normal(words, 16, seed=seed)},
            "look": {"base": {"kernel": normal(64, 16, seed=seed) / 16}},
            "logits": {"base": {"kernel": normal(16, words, seed=seed) / 4}},
        }


@pytest.mark.slow
@pytest.mark.usefixtures("without_reports")
def test_an_adapter_trains_resumes_and_captions(group_config, tmp_path):
    plain = ["loss.distinctive_words=0", "loss.memory_classification=0", "data.group_size=1"]

    def train(folder, steps):
        own = [f"model.name={__name__}:Adapted", f"train.steps={steps}", "data.min_word_count=2"]
        fit(load_config(group_config, [*own, *plain]), tmp_path / folder)
        return latest_params(tmp_path / folder)[1]

    train("resumed", 30)
    params = train("resumed", 60)
    jax.tree.map(np.testing.assert_array_equal, params, train("whole", 60))
    assert {path[1] for path in flatten_dict(params)} == {"down", "up"}
    moments = jax.tree.leaves(latest_params(tmp_path / "resumed", "optimizer")[1])
    assert sum(x.size for x in moments if x.ndim) == 2 * sum(map(np.size, jax.tree.leaves(params)))

    (found,) = load_run(tmp_path / "resumed").caption(group_config.parent / "data/images/57.jpg")
    assert found.caption == "a green wall"


def test_frozen_parameters_join_once_and_must_fit_the_model():
    model, trained = Adapted(9), {"look": {"up": {"kernel": np.ones((8, 16))}}}
    whole = with_frozen(model, trained)
    np.testing.assert_equal(with_frozen(model, whole), whole)
    np.testing.assert_equal(without_frozen(model, whole), trained)
    assert with_frozen(Bigram(9), trained) is trained
    with pytest.raises(InputError, match=r"embed/embedding of the shape \(9, 16\)"):
        without_frozen(model, whole | {"embed": {"embedding": np.ones((9, 4))}})


def test_a_run_refuses_another_revision():
    recorded = frozen_record(Adapted(9))
    check_frozen(Adapted(9), recorded)
    check_frozen(Bigram(9), None)
    with pytest.raises(InputError, match=r"toy/bigram at revision 1, .* at revision 2"):
        check_frozen(Adapted(9, revision="2"), recorded)
