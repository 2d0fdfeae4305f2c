# Why GdisCap does little on Flickr8k: each variant strengthens a part or trains longer. Run it from
# the top of the checkout, where Python finds sharper_attention.py.
#
#   jaxcap sweep experiments/flickr8k_gdiscap_variants.yaml data.path=FOLDER
title: Stronger variants of GdisCap on Flickr8k
dataset: Flickr8k
metrics: [dis_word_rate, cider_rank, cider_btw, cider, bleu_4, caption_length]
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
  - name: Transformer, twice the steps
    config: flickr8k/transformer
    overrides: {train.steps: 1800, train.decay_steps: 1800}
  - name: GdisCap, twice the steps
    config: flickr8k/gdiscap
    overrides: {train.steps: 1800, train.decay_steps: 1800}
    against: ["Transformer, twice the steps"]
