# The rows of the GdisCap paper's Table 1, and some rivals, on Flickr8k. No paper's figure
# applies to them. All rows share one VSE++ run, and so one set of test groups. Start at the top of
# the checkout, where Python finds blind_fc.py.
#
#   jaxcap sweep experiments/flickr8k_table1.yaml data.path=FOLDER
title: GdisCap on four base models, on Flickr8k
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
    seeds: [0, 1, 2]
  - name: Transformer + GdisCap
    config: flickr8k/gdiscap
    seeds: [0, 1, 2]
    against: [Transformer]
  - name: Transformer + CIDErBtwCap
    config: flickr8k/ciderbtwcap
    against: [Transformer]
  - name: M²
    config: flickr8k/m2
  - name: M² + GdisCap
    config: flickr8k/m2_gdiscap
    against: [M²]

  - name: Transformer + SCST
    config: flickr8k/transformer_scst
    init_from: Transformer
    against: [Transformer]
  - name: Transformer + SCST + GdisCap
    config: flickr8k/gdiscap_scst
    init_from: Transformer + GdisCap
    against: [Transformer + SCST, Transformer + GdisCap]
  - name: Transformer + SCST + CIDErBtwCap
    config: flickr8k/ciderbtwcap_scst
    init_from: Transformer + CIDErBtwCap
    against: [Transformer + SCST]
  - name: M² + SCST
    config: flickr8k/m2_scst
    init_from: M²
    against: [M²]
  - name: M² + SCST + GdisCap
    config: flickr8k/m2_gdiscap_scst
    init_from: M² + GdisCap
    against: [M² + SCST, M² + GdisCap]

  - name: Blind FC
    config: flickr8k/fc
    overrides: {model.name: "experiments.blind_fc:BlindFC"}
  - name: FC
    config: flickr8k/fc
    against: [Blind FC]
  - name: Att2in
    config: flickr8k/att2in
    against: [Blind FC]
  - name: UpDown
    config: flickr8k/updown
    against: [Blind FC]
  - name: AoANet
    config: flickr8k/aoanet
    against: [Blind FC]
  - name: DiscCap
    config: flickr8k/disccap
    init_from: Att2in
    against: [Att2in]
  - name: CL-Cap
    config: flickr8k/clcap
    init_from: Att2in
    against: [Att2in]
