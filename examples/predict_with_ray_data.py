"""Label Parquet files on every machine of a Ray cluster, or on this one.

python examples/predict_with_ray_data.py MODEL TEXTS_FOLDER OUT_FOLDER [--address auto]
"""

import argparse

import pyarrow as pa
import ray
import ray.data

import taxotune


class Labeller:
    """Ray makes one in each worker, so the model is unpacked once there and not for each batch."""

    def __init__(self, model: taxotune.Model) -> None:
        self.model = model

    def __call__(self, batch: pa.Table) -> pa.Table:
        records = self.model.predict(batch)
        # The types are stated, since a batch in which no text has a label would not show them.
        for name, key, item in [
            ("predicted", "labels", pa.list_(pa.string())),
            ("scores", "scores", pa.float64()),
        ]:
            batch = batch.append_column(name, pa.array([r[key] for r in records], pa.list_(item)))
        return batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "texts", "out"):
        parser.add_argument(name)
    parser.add_argument("--address", help="A Ray cluster. Default: a private Ray on this machine.")
    given = parser.parse_args()
    # The model travels to the workers as a pickle, so only this machine needs its folder.
    model = taxotune.load(given.model)
    with ray.init(given.address) if given.address else taxotune.local_ray():
        ray.data.read_parquet(given.texts).map_batches(
            Labeller,
            fn_constructor_args=[model],
            batch_format="pyarrow",
            batch_size=2000,
            num_cpus=1,
        ).write_parquet(given.out)


if __name__ == "__main__":
    main()
