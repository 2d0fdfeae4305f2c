# Why GdisCap does little on Flickr8k: each variant strengthens one of its parts. Run it from the top
# of the checkout, where Python finds sharper_attention.py.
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
