# The GdisCap paper's Table 1, on COCO's bottom-up features. All rows share one VSE++ run,
# whose test groups are not the paper's. Its seven rows from other papers are left out.
#
#   jaxcap sweep experiments/coco_table1.yaml data.path=FOLDER features.path=FEATURES
title: GdisCap on four base models, on COCO
dataset: COCO with bottom-up features
paper: Table 1 of Wang et al., ACM MM 2021
metrics: [dis_word_rate, cider_rank, cider_btw, cider, bleu_3, bleu_4, caption_length]
overrides:
  features.path: data/coco_bottom_up  # Without a path, the rows would train on a ResNet's grid.
rows:
  - name: Transformer
    config: coco/transformer
    paper: {dis_word_rate: 16.8, cider_rank: 2.47, cider_btw: 74.8,
            cider: 111.7, bleu_3: 45.1, bleu_4: 34.0}
  - name: Transformer + GdisCap
    config: coco/gdiscap
    paper: {dis_word_rate: 19.5, cider_rank: 2.42, cider_btw: 70.9,
            cider: 107.3, bleu_3: 43.4, bleu_4: 32.7}
  - name: M²
    config: coco/m2
    paper: {dis_word_rate: 16.4, cider_rank: 2.52, cider_btw: 76.8,
            cider: 111.8, bleu_3: 45.2, bleu_4: 34.7}
  - name: M² + GdisCap
    config: coco/m2_gdiscap
    paper: {dis_word_rate: 18.7, cider_rank: 2.43, cider_btw: 72.5,
            cider: 109.8, bleu_3: 45.6, bleu_4: 34.7}
  - name: Transformer + SCST
    config: coco/transformer_scst
    init_from: Transformer
    paper: {dis_word_rate: 14.7, cider_rank: 2.38, cider_btw: 83.2,
            cider: 127.6, bleu_3: 51.3, bleu_4: 38.9}
  - name: Transformer + SCST + GdisCap
    config: coco/gdiscap_scst
    init_from: Transformer + GdisCap
    paper: {dis_word_rate: 16.5, cider_rank: 2.36, cider_btw: 81.7,
            cider: 127.0, bleu_3: 50.7, bleu_4: 38.4}
  - name: M² + SCST
    config: coco/m2_scst
    init_from: M²
    paper: {dis_word_rate: 17.3, cider_rank: 2.38, cider_btw: 82.9,
            cider: 128.9, bleu_3: 50.6, bleu_4: 38.7}
  - name: M² + SCST + GdisCap
    config: coco/m2_gdiscap_scst
    init_from: M² + GdisCap
    paper: {dis_word_rate: 18.5, cider_rank: 2.31, cider_btw: 81.3,
            cider: 127.5, bleu_3: 50.0, bleu_4: 38.1}
