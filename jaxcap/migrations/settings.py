"""The settings that are newer than some stored runs."""

# For each key that a run's config.yaml may lack: the value that keeps the run as it was.
BEFORE_THE_KEY = {
    "train.identical_pairs": "0",
    "train.swap_before": "false",
    "decode.no_change_threshold": "0",
    "train.decay_factor": "0.8",
    "train.scheduled_sampling": "0",
    "train.retrieval_penalty": "0",
}
# The same for the pretrained captioner's model.shortcuts.
BEFORE_THE_SHORTCUTS = "none"
# The same for a run's vocabulary.json.
BEFORE_THE_VOCABULARY_KEY = {"by_characters": False}
