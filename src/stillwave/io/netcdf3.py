"""NetCDF in its classic forms, through SciPy."""

from pathlib import Path

from scipy.io import netcdf_file

from stillwave.io.arrays import Refill
from stillwave.io.datasets import Dataset, in_type


def load(path: Path) -> dict[str, Dataset]:
    with path.open("rb") as handle, netcdf_file(handle, mmap=False) as file:
        found = {name: Dataset(each.data, each._attributes, each.dimensions) for name, each in file.variables.items()}
        return found | {"": Dataset(attributes=file._attributes)}


def change(path: Path, refills: dict[str, Refill]) -> list[str]:
    with netcdf_file(path, "a", mmap=False) as file:
        for name, refill in refills.items():
            if (array := refill.array(compact=True)) is None:
                continue
            old = file.variables[name]
            new = file.createVariable(name, array.dtype, old.dimensions)
            new[:] = array
            for key, value in (old._attributes | in_type(old._attributes, array.dtype)).items():
                setattr(new, key, value)
        for variable in file.variables.values():
            if not variable.shape:  # SciPy sorts by shape, and would write single numbers in among the records
                vars(variable)["_shape"] = (0,)
    return []
