# The GdisCap paper's Figure 3 on Flickr8k. Its runs are those of flickr8k_table1.yaml and
# flickr8k_knob.yaml. A line joins each model to its self-critical stage.
#
#   jaxcap sweep experiments/flickr8k_figure3.yaml data.path=FOLDER
title: Accuracy against distinctiveness on Flickr8k
dataset: Flickr8k
metrics: [dis_word_rate, cider]
overrides:
  # The settings that made the stored results, where today's configs differ.
  data.max_caption_length: 15
  decode.max_length: 20
  data.groups: configs/flickr8k_vsepp.yaml
rows:
  - {name: Transformer, config: flickr8k/transformer, seeds: [0, 1, 2], curve: Transformer}
  - {config: flickr8k/transformer_scst, init_from: Transformer, curve: Transformer}
  - {name: GdisCap, config: flickr8k/gdiscap, seeds: [0, 1, 2], curve: Transformer + GdisCap}
  - {config: flickr8k/gdiscap_scst, init_from: GdisCap, curve: Transformer + GdisCap}
  - {name: CIDErBtwCap, config: flickr8k/ciderbtwcap, curve: Transformer + CIDErBtwCap}
  - {config: flickr8k/ciderbtwcap_scst, init_from: CIDErBtwCap, curve: Transformer + CIDErBtwCap}
  - {name: M², config: flickr8k/m2, curve: M²}
  - {config: flickr8k/m2_scst, init_from: M², curve: M²}
  - {name: M² + GdisCap, config: flickr8k/m2_gdiscap, curve: M² + GdisCap}
  - {config: flickr8k/m2_gdiscap_scst, init_from: M² + GdisCap, curve: M² + GdisCap}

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
  - name: Contrast 0.75
    rescore: Transformer
    overrides: {decode.length_penalty: 1, decode.distinctiveness: 0.75}
    curve: Word contrast, from 0 to 1
  - name: Contrast 1
    rescore: Transformer
    overrides: {decode.length_penalty: 1, decode.distinctiveness: 1}
    curve: Word contrast, from 0 to 1
