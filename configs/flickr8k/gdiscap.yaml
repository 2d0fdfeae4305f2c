extends: flickr8k/transformer
data:
  group_size: 6
model:
  group_attention: true
loss:
  distinctive_words: 0.25
  memory_classification: 0.25
