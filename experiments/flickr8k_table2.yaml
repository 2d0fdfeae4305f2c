# The ladder of the GdisCap paper's Table 2, on Flickr8k. Its first and last rows are those of
# flickr8k_table1.yaml, and are trained once for both.
#
#   jaxcap sweep experiments/flickr8k_table2.yaml data.path=FOLDER
#
# DisWordRate falls on the last rung, but by less than seeds alone can cause, and that run had other
# training groups. The paper's steps, 0.2 to 1.3, are smaller than single runs can show.
title: GdisCap's ablation on Flickr8k
dataset: Flickr8k
metrics: [dis_word_rate, cider_rank, cider_btw, cider, bleu_4, caption_length]
overrides:
  # The settings that made the stored results, where today's configs differ.
  data.max_caption_length: 15
  decode.max_length: 20
  data.groups: configs/flickr8k_vsepp.yaml
rows:
  - name: M²
    config: flickr8k/m2
  - name: + ImageGroup
    config: flickr8k/m2
    overrides: {data.group_size: 6}
    against: [M²]
  - name: + DisLoss
    config: flickr8k/m2
    overrides: {data.group_size: 6, loss.distinctive_words: 0.25}
    against: [+ ImageGroup]
  - name: + GMA
    config: flickr8k/m2
    overrides: {data.group_size: 6, loss.distinctive_words: 0.25, model.group_attention: true}
    against: [+ DisLoss]
  - name: + MemCls
    config: flickr8k/m2_gdiscap
    against: [+ GMA]
