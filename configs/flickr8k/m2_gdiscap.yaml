# GdisCap's cross-entropy stage on the small M² Transformer.
#
#   python -m jaxcap.train --config flickr8k/m2_gdiscap data.path=FOLDER
#
# Expected result: test CIDEr about 56 (docs/distinctive_results.md).
extends: [flickr8k/m2, flickr8k/gdiscap]
