# The recommended config along its knob. Its VSE++ reads DINOv2's features, so its groups are not
# those of the other Flickr8k files.
#
#   jaxcap sweep experiments/flickr8k_recommended.yaml data.path=FOLDER
title: The recommended config on Flickr8k
dataset: Flickr8k
metrics: [dis_word_rate, cider_rank, cider_btw, cider, bleu_4, caption_length]
overrides:
  # The settings that made the stored results, where today's configs differ.
  data.max_caption_length: 15
  decode.max_length: 20
  data.groups: configs/flickr8k_vsepp.yaml
  train.init_from: configs/flickr8k_transformer.yaml
rows:
  - name: Recommended
    config: flickr8k/recommended
    against: [Contrast 0]
    curve: Word contrast, from 0 to 1
  - name: Contrast 0
    rescore: Recommended
    overrides: {decode.distinctiveness: 0}
    curve: Word contrast, from 0 to 1
  - name: Contrast 0.25
    rescore: Recommended
    overrides: {decode.distinctiveness: 0.25}
    curve: Word contrast, from 0 to 1
  - name: Contrast 0.75
    rescore: Recommended
    overrides: {decode.distinctiveness: 0.75}
    curve: Word contrast, from 0 to 1
  - name: Contrast 1
    rescore: Recommended
    overrides: {decode.distinctiveness: 1}
    curve: Word contrast, from 0 to 1
  - name: From images alone
    rescore: Recommended
    overrides: {decode.groups_by_features: true}
    against: [Contrast 0]
