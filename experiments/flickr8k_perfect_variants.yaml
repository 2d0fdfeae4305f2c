# Three changes to GdisCap, on the data of flickr8k_perfect_regions.yaml and with another seed.
# Run it from the top of the checkout, where Python finds gdiscap_variants.py.
#
#   jaxcap sweep experiments/flickr8k_perfect_variants.yaml
#
# Neither keeping Eq. 14's weight from fading nor scaling Eq. 6 by the photo's own number of regions
# helps. The margin, in place of Eq. 11, adds 1.9 [1.0, 2.8] to GdisCap's DisWordRate, and 1.7 on
# validation. products_gdiscap.yaml has its result on a grid.
title: Variants of GdisCap on Flickr8k's captions, with perfect regions
dataset: Flickr8k with perfect regions
seeds: [1]
metrics: [dis_word_rate, cider_rank, cider_btw, cider, caption_length]
overrides:
  data.path: data/perfect_regions/captions.csv
  data.max_caption_length: 15
  features.path: data/perfect_regions/regions.hdf5
  features.max_regions: 20
  train: {steps: 450, decay_steps: 450, validate_every: 450}
  decode.max_length: 20
rows:
  - name: Transformer
    config: configs/gdiscap_small.yaml
  - name: GdisCap
    config: configs/gdiscap_small_full.yaml
    against: [Transformer]
  - name: Fixed weight
    config: configs/gdiscap_small_full.yaml
    overrides:
      loss.distinctive_words: 0
      loss.terms: experiments.gdiscap_variants:fixed_weight
      loss.fixed_weight: 0.045  # About what Eq. 14 gives on gdiscap_control.yaml's groups.
    against: [Transformer, GdisCap]
  - name: Margin
    config: configs/gdiscap_small_full.yaml
    overrides: {loss.distinctive_words: 0, loss.terms: "experiments.gdiscap_variants:margin"}
    against: [Transformer, GdisCap]
  - name: Own number of regions
    config: configs/gdiscap_small_full.yaml
    overrides: {model.name: "experiments.gdiscap_variants:OwnCountGdisCap"}
    against: [Transformer, GdisCap]
