"""Writers of each format of precomputed features, from `{id: (values [N, C], boxes [N, 4])}`."""

import base64

import h5py
import numpy as np

from tests import toys

WIDTH, HEIGHT = 640, 480


def regions(count, channels=8, seed=0):
    """Random values and boxes in pixels, of which the first is the whole image."""
    rng = np.random.default_rng(seed)
    boxes = np.sort(rng.uniform(size=(count, 2, 2)), 1) * [WIDTH, HEIGHT]
    boxes[0] = [[0, 0], [WIDTH, HEIGHT]]
    return rng.normal(size=(count, channels)).astype("f4"), boxes.reshape(-1, 4).astype("f4")


def toy_regions():
    """For `toys.write_photos`: two to five regions, which show the wall's colour."""
    images = {}
    for id_ in range(sum(toys.SPLIT_SIZES.values())):
        values, boxes = regions(2 + id_ // 4 % 4, seed=id_)
        images[id_] = 0.1 * values + np.eye(8, dtype="f4")[id_ % 4], boxes
    return images


def encoded(array):
    return base64.b64encode(array.tobytes()).decode()


def write_six_columns(folder, images):
    lines = [
        f"{id_}\t{WIDTH}\t{HEIGHT}\t{len(values)}\t{encoded(boxes)}\t{encoded(values)}\n"
        for id_, (values, boxes) in images.items()
    ]
    (folder / "features.tsv").write_text("".join(lines))
    return folder / "features.tsv"


def write_ten_columns_in_parts(folder, images):
    (folder / "parts").mkdir()
    for place, (id_, (values, boxes)) in enumerate(images.items()):
        labels = [encoded(np.zeros(len(values), kind)) for kind in ("i8", "f4", "i8", "f4")]
        cells = [f"COCO_val2014_{id_:012d}", HEIGHT, WIDTH, *labels, len(values)]
        with (folder / "parts" / f"val.tsv.{place % 2}").open("a", newline="") as file:
            file.write("\t".join([*map(str, cells), encoded(boxes), encoded(values)]) + "\r\n")
    return folder / "parts"


def write_cocobu(folder, images):
    for kind in ("att", "box", "fc"):
        (folder / f"cocobu_{kind}").mkdir()
    for id_, (values, boxes) in images.items():
        np.savez_compressed(
            folder / "cocobu_att" / str(id_), **{"z" if id_ % 2 else "feat": values}
        )
        np.save(folder / "cocobu_box" / str(id_), boxes)
        np.save(folder / "cocobu_fc" / str(id_), values.mean(0))
    return folder / "cocobu_att"


def write_hdf5(folder, images):
    with h5py.File(folder / "detections.hdf5", "w") as file:
        for id_, (values, boxes) in images.items():
            file[f"{id_}_features"], file[f"{id_}_boxes"] = values, boxes
    return folder / "detections.hdf5"


WRITERS = [write_six_columns, write_ten_columns_in_parts, write_cocobu, write_hdf5]
