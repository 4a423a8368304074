"""Writes the files in recorded/, with NumPy, ml_dtypes and the safetensors package."""

import json
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

folder = Path(__file__).parent / "recorded"
folder.mkdir(exist_ok=True)

dtypes = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64".split()
ramp = np.arange(6).reshape(2, 3)
common = {name: ramp.astype(name) for name in dtypes} | {
    "bfloat16": ramp.astype(ml_dtypes.bfloat16),
    "scalar": np.array(2.5),
    "empty": np.zeros((0, 3), "float32"),
    "special": np.array([np.nan, -np.inf, -0.0], "float32"),
    "__proto__": np.array([1], "int32"),
    "données/0": np.array([2], "int32"),
}

save_file(common, folder / "all.safetensors", metadata={"format": "np"})
save_file({"scale": np.array([3.0]), "weight": ramp.astype(ml_dtypes.float8_e4m3fn)}, folder / "float8.safetensors")

shards = {"model-00001-of-00002.safetensors": ["float32", "__proto__"], "model-00002-of-00002.safetensors": ["int64"]}
for shard, names in shards.items():
    save_file({name: common[name] for name in names}, folder / shard)
places = {name: shard for shard, names in shards.items() for name in names}
index = {"metadata": {"total_size": sum(common[name].nbytes for name in places)}, "weight_map": places}
(folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2) + "\n")

more = {"complex128": ramp.astype("complex128"), "fortran": np.asfortranarray(ramp), "big": ramp.astype(">c8")}
np.savez(folder / "stored.npz", **common, **more)
np.savez_compressed(folder / "compressed.npz", **common, **more)
np.savez(folder / "mixed.npz", **{"../up": ramp, "a\\b": ramp, "labels": np.array(["a"]), "objects": np.array([{}])})
# Every size and offset is then written as it is in an archive of over 4 GiB.
zipfile.ZIP64_LIMIT = 0
np.savez(folder / "zip64.npz", **common, **more)
