"""`write FILE` on every rank makes an HDF5 file; `check FILE RANKS` reads it with no MPI."""

import contextlib
import sys

import h5py
import numpy as np

GRID = np.arange(601 * 403, dtype="f8").reshape(601, 403) / 7
# Each dataset: how it is stored, whether it is written collectively, and a rank's share of it.
DATASETS = {
    "rows": ({}, False, lambda r, n: np.s_[601 * r // n : 601 * (r + 1) // n]),
    "strided": ({}, False, lambda r, n: np.s_[r::n]),
    "columns": ({}, True, lambda r, n: np.s_[:, r::n]),
    "slabs": ({}, True, lambda r, n: np.s_[:, 403 * r // n : 403 * (r + 1) // n]),
    "chunked": ({"chunks": (64, 50)}, True, lambda r, n: np.s_[r::n]),
    "compressed": ({"chunks": (100, 100), "compression": "gzip"}, True, lambda r, n: np.s_[:, r::n]),
}


def write(path):
    from mpi4py import MPI

    library = MPI.Get_library_version()
    assert "Tramline" in library, f"this is running on {library}"
    world = MPI.COMM_WORLD
    rank, ranks = world.rank, world.size
    with h5py.File(path, "w", driver="mpio", comm=world) as file:
        file.attrs["ranks"] = ranks
        for name, (storage, collective, share) in DATASETS.items():
            dataset = file.create_dataset(name, GRID.shape, GRID.dtype, **storage)
            with dataset.collective if collective else contextlib.nullcontext():
                dataset[share(rank, ranks)] = GRID[share(rank, ranks)]
    with h5py.File(path, "r+", driver="mpio", comm=world) as file:
        file.atomic = True
        for name, (_, _, share) in DATASETS.items():
            dataset, neighbours = file[name], share((rank + 1) % ranks, ranks)
            with dataset.collective:
                assert np.array_equal(dataset[neighbours], GRID[neighbours]), name
        log = file.create_dataset("log/squares", (0,), "i4", maxshape=(None,))
        log.resize((ranks,))
        log[rank] = (rank + 1) ** 2


def check(path, ranks):
    with h5py.File(path, "r", driver="sec2") as file:
        assert file.attrs["ranks"] == int(ranks)
        for name in DATASETS:
            assert np.array_equal(file[name][...], GRID), name
        assert list(file["log/squares"]) == [(rank + 1) ** 2 for rank in range(int(ranks))]


{"write": write, "check": check}[sys.argv[1]](*sys.argv[2:])
