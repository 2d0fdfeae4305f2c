"""Finds the places in one view that have no good match in another, on arrays.

1. `photos` gives a copy that lost its colour profile the other's, and makes both photos grey if one
   is in black and white. If one is up to four times closer, `zoom` crops the other to match.
2. `views` has DINOv2-small describe about 770 patches of each photo.
3. `alignment` finds a homography from their matches, which the pixels must confirm. Where parallax
   prevents that, a stiff affine map says roughly where to look.
4. `evidence` gives each patch 37 signs, such as the cost of its best match in features and colour
   within several distances. `calibration`, a network of 16 units, turns them into a probability.
5. `places` finds the changed places. To find moves, it compares things by their tint, and by the
   part of their features that their surroundings do not explain.

`features/finder.py` runs these steps. If both photos have 896 pixels or more, it examines up to 16
tiles again where the pixels disagree.
"""
