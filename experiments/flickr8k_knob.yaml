# Word contrast on the Transformer of flickr8k_table1.yaml, whose runs are decoded again. Its longer
# captions alone raise DisWordRate, so the row "Contrast 0" has the same length penalty.
#
#   jaxcap sweep experiments/flickr8k_knob.yaml data.path=FOLDER
#
# Two prototypes that are not in jaxcap did worse on validation, where word contrast at 0.5 reached
# a DisWordRate of 14.8 at CIDEr 55.7. Contrasting the decoder's own probabilities across the group
# reached 13.6 at 46.0. Choosing among 24 samples, by their agreement with the photo's samples minus
# that with its neighbours', reached 12.8 at 50.0.
title: Word contrast on Flickr8k
dataset: Flickr8k
seeds: [0, 1, 2]
metrics: [dis_word_rate, cider_rank, cider_btw, cider, bleu_4, caption_length]
overrides:
  # The settings that made the stored results, where today's configs differ.
  data.max_caption_length: 15
  decode.max_length: 20
  data.groups: configs/flickr8k_vsepp.yaml
rows:
  - name: Transformer
    config: flickr8k/transformer
  - name: Transformer + GdisCap
    config: flickr8k/gdiscap
    against: [Transformer]
  - name: Contrast 0
    rescore: Transformer
    overrides: {decode.length_penalty: 1}
    curve: Word contrast, from 0 to 1
  - name: Contrast 0.25
    rescore: Transformer
    overrides: {decode.length_penalty: 1, decode.distinctiveness: 0.25}
    curve: Word contrast, from 0 to 1
  - name: Contrast 0.5
    rescore: Transformer
    overrides: {decode.length_penalty: 1, decode.distinctiveness: 0.5}
    curve: Word contrast, from 0 to 1
    against: [Transformer, Transformer + GdisCap, Contrast 0]
  - name: Contrast 0.75
    rescore: Transformer
    overrides: {decode.length_penalty: 1, decode.distinctiveness: 0.75}
    curve: Word contrast, from 0 to 1
  - name: Contrast 1
    rescore: Transformer
    overrides: {decode.length_penalty: 1, decode.distinctiveness: 1}
    curve: Word contrast, from 0 to 1
  - name: Contrast 0.5, from images alone
    rescore: Transformer
    overrides:
      decode.length_penalty: 1
      decode.distinctiveness: 0.5
      decode.groups_by_features: true
    against: [Transformer, Contrast 0]
