# Why GdisCap does little on Flickr8k: each variant strengthens one of its parts. Run it from the top
# of the checkout, where Python finds sharper_attention.py.
#
#   jaxcap sweep experiments/flickr8k_gdiscap_variants.yaml data.path=FOLDER
#
# As trained, the attention runs only from 0.91 to 1.28 within a photo, because Eq. 6 is a softmax of
# cosines. The losses triple a distinctive word's probability, but only to 0.026%, against 34% for
# the likeliest word (distinctive_word_odds.py).
#
# Sharpening the attention of a trained GdisCap only when decoding (a factor of 8, on centred
# vectors) raised validation DisWordRate from 10.1 to 11.9, and lowered CIDEr from 52.2 to 49.0.
# Training with that attention loses the gain. The heavier losses are four times the paper's. See
# --split val.
title: Stronger variants of GdisCap on Flickr8k
dataset: Flickr8k
metrics: [dis_word_rate, cider_rank, cider_btw, cider, bleu_4, caption_length]
overrides:
  # The settings that made the stored results, where today's configs differ.
  data.max_caption_length: 15
  decode.max_length: 20
  data.groups: configs/flickr8k_vsepp.yaml
rows:
  - name: Transformer
    config: flickr8k/transformer
  - name: GdisCap
    config: flickr8k/gdiscap
    against: [Transformer]
  - name: Sharper attention
    config: flickr8k/gdiscap
    overrides: {model.name: "experiments.sharper_attention:SharperGdisCap"}
    against: [Transformer, GdisCap]
  - name: Heavier losses
    config: flickr8k/gdiscap
    overrides: {loss.distinctive_words: 1, loss.memory_classification: 1}
    against: [Transformer, GdisCap]
