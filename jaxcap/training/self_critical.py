"""The second stage of GdisCap's Eq. 14: learning from the rewards of the model's own captions.

Shapes: B examples, K candidates of each, T tokens.
"""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap import losses
from jaxcap.batches.batch import Batch
from jaxcap.batches.sampler import Sampler
from jaxcap.decoding.common import allowed_tokens
from jaxcap.devices import parallel
from jaxcap.devices.precision import for_computing
from jaxcap.features.grids import Features
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.inference.evaluation import Evaluator
from jaxcap.text.vocabulary import END, PAD
from jaxcap.training.caption_loss import CaptionLoss
from jaxcap.training.captioning import CrossEntropyObjective
from jaxcap.training.objective import Tally
from jaxcap.training.reward import CiderReward

_SAMPLING_STREAM = 2**31  # Apart from the keys that the seed is split into for weights and dropout.


class Rewarded(NamedTuple):
    batch: Batch
    candidates: Any  # [B, K, T]. One that reached the length limit has no end token.
    rewards: Any  # [B, K]
    baselines: Any  # [B, 1] or [B, K]


@dataclasses.dataclass(frozen=True)
class SelfCriticalLoss(CaptionLoss):
    """Auxiliary terms are sized by the mean reward, since the surrogate hovers around zero."""

    temperature: float = 1.0

    main_term: ClassVar[str] = "self_critical"
    yardstick: ClassVar[str] = "reward"
    # The gradient must be of the distribution that the candidates came from.
    uses_dropout: ClassVar[bool] = False

    def terms(self, params: Any, rewarded: Any, keys: jax.Array) -> dict[str, Tally]:
        batch, candidates, rewards, baselines = rewarded
        logits, terms = self.read(params, batch, candidates, keys)
        # Left in the softmax, a token that no search may choose soaks up the probability of every
        # bad caption at no cost, and training collapses.
        allowed = allowed_tokens(jnp.arange(logits.shape[-2]), logits.shape[-1])
        policy = jnp.where(allowed, logits / self.temperature, -1e9)
        per_candidate = {
            "self_critical": losses.self_critical_loss(policy, candidates, rewards - baselines),
            "reward": rewards,
            "unfinished": ~(candidates == END).any(-1),
        }
        is_target = jnp.broadcast_to(batch.is_target[:, None], rewards.shape)
        return terms | {name: Tally.of(v, is_target) for name, v in per_candidate.items()}


class SelfCriticalObjective(CrossEntropyObjective):
    def __init__(self, model: CaptionModel, sampler: Sampler, evaluator: Evaluator | None):
        super().__init__(model, sampler, evaluator)
        self._model, self._config = model, model.config
        is_sampled = self._config.train.candidates == "sample"
        temperature = self._config.decode.temperature if is_sampled else 1.0
        self.loss = SelfCriticalLoss(**vars(self.loss), temperature=temperature)
        references = [example.captions for example in sampler.split.examples]
        strengths = (self._config.train.caption_weighting, self._config.train.similarity_penalty)
        similar = sampler.similar if any(strengths) else None
        self._reward = CiderReward(references, model.vocabulary, similar, *strengths)
        self._propose_in_parallel = parallel.map_in_parallel(self._propose, parallel.device_count())

    def complete(self, params: Any, batch: Batch, step: int) -> Rewarded:
        steps = np.full(len(batch.examples), step, np.int32)
        tokens = self._propose_in_parallel(params, (batch.features, steps))
        rewards = self._reward(tokens, batch.examples)
        if self._config.train.baseline == "mean":
            return Rewarded(batch, tokens, rewards, rewards.mean(1, keepdims=True))
        greedy = rewards[:, -1:]
        if self._config.train.candidates == "sample":
            return Rewarded(batch, tokens[:, :-1], rewards[:, :-1], greedy)
        # Beams are not samples: most lose to the greedy caption, and their probability has to go
        # somewhere. So the greedy caption gains what they lose, and the advantages sum to zero.
        baselines = np.repeat(greedy, rewards.shape[1], axis=1)
        baselines[:, -1] += (rewards - greedy).sum(1)
        return Rewarded(batch, tokens, rewards, baselines)

    def _propose(self, params: Any, batch: tuple[Features, jax.Array]) -> jax.Array:
        """The K candidates of each example, and then its greedy caption if that is the baseline."""
        (features, steps), config = batch, self._config
        precision = config.train.precision
        params = for_computing(params, precision)
        encoding = self._model.encode(params, features, config.data.group_size, precision)
        stream = jax.random.fold_in(jax.random.key(config.seed), _SAMPLING_STREAM)
        keys = parallel.keys_of_examples(jax.random.fold_in(stream, steps[0]), len(steps))
        length = min(config.decode.longest_caption, config.data.longest_caption)

        def search(method: Any, count: int) -> jax.Array:
            settings = dataclasses.replace(config.decode, method=method, max_length=length)
            # The last place holds only an end token that the limit forced, not the model.
            return self._model.search(params, encoding, settings, count, keys).at[..., -1].set(PAD)

        found = [search(config.train.candidates, config.train.captions_per_example)]
        if config.train.baseline == "greedy":
            found.append(search("greedy", 1))
        return jnp.concatenate(found, axis=1)
