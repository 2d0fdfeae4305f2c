# The recommended config along its knob. Its VSE++ reads DINOv2's features, so its groups are not
# those of the other Flickr8k files.
#
#   jaxcap sweep experiments/flickr8k_recommended.yaml data.path=FOLDER
title: The recommended config on Flickr8k
dataset: Flickr8k
metrics: [dis_word_rate, cider_rank, cider_btw, cider, bleu_4, caption_length]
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
