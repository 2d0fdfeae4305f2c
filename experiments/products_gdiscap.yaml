# GdisCap on a shop's photos and titles, whose held-out photos form groups of six with the same
# kind, colour and gender. Training groups come from the features. Run it from the top of the
# checkout, where Python finds gdiscap_variants.py.
#
#   jaxcap sweep experiments/products_gdiscap.yaml data.path=TABLE data.groups=FILE
#
# On the 120 test photos, GdisCap changes DisWordRate by −4.9 [−10.1, +0.2], and the margin by
# −5.9 [−11.1, −0.7]. On the 60 for validation each gains over 3, so they settle little. The results
# are not stored, since they need the shop's groups.
title: GdisCap on product photos
dataset: Product photos
metrics: [dis_word_rate, cider_rank, cider_btw, cider, caption_length]
overrides:
  data.min_word_count: 1
  train: {steps: 300, decay_steps: 300, validate_every: 100, captions_per_example: 1}
rows:
  - name: Transformer
    config: configs/gdiscap_small.yaml
  - name: GdisCap
    config: configs/gdiscap_small_full.yaml
    against: [Transformer]
  - name: Margin
    config: configs/gdiscap_small_full.yaml
    overrides: {loss.distinctive_words: 0, loss.terms: "experiments.gdiscap_variants:margin"}
    against: [Transformer, GdisCap]
