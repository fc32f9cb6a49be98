"""Usage: solvers.py gamg|hypre|mumps|fenics|netcdf

Solves one problem, checks the result, and prints the MPI's name and the answer.
"""

import sys

import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD


def laplacian(preconditioner):
    from petsc4py import PETSc

    side = 40
    matrix = PETSc.Mat().createAIJ(side * side, nnz=(5, 5))
    for row in range(*matrix.getOwnershipRange()):
        matrix[row, row] = 4
        y, x = divmod(row, side)
        for near_y, near_x in (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1):
            if 0 <= near_y < side and 0 <= near_x < side:
                matrix[row, near_y * side + near_x] = -1
    matrix.assemble()
    solution, load = matrix.createVecs()
    load.set(1)
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setTolerances(rtol=1e-11)
    solver.setType("preonly" if preconditioner == "mumps" else "cg")
    solver.pc.setType("lu" if preconditioner == "mumps" else preconditioner)
    if preconditioner == "mumps":
        solver.pc.setFactorSolverType("mumps")
    solver.solve(load, solution)
    assert (matrix * solution - load).norm() < 1e-7
    return f"{solver.getIterationNumber()} iterations, norm {solution.norm():.7g}"


def fenics():
    import ufl
    from dolfinx import fem, mesh
    from dolfinx.fem.petsc import LinearProblem

    square = mesh.create_unit_square(WORLD, 24, 24)
    space = fem.functionspace(square, ("Lagrange", 1))
    edge = fem.locate_dofs_geometrical(space, lambda x: np.isclose(x[0] * (1 - x[0]) * x[1] * (1 - x[1]), 0))
    x, u, v = ufl.SpatialCoordinate(square), ufl.TrialFunction(space), ufl.TestFunction(space)
    exact = ufl.sin(ufl.pi * x[0]) * ufl.sin(ufl.pi * x[1])
    solution = LinearProblem(
        ufl.dot(ufl.grad(u), ufl.grad(v)) * ufl.dx,
        2 * ufl.pi**2 * exact * v * ufl.dx,
        bcs=[fem.dirichletbc(0.0, edge, space)],
        petsc_options_prefix="poisson",
        petsc_options={"ksp_type": "preonly", "pc_type": "lu", "pc_factor_mat_solver_type": "mumps"},
    ).solve()
    error = WORLD.allreduce(fem.assemble_scalar(fem.form((solution - exact) ** 2 * ufl.dx))) ** 0.5
    assert error < 0.01
    return f"error {error:.7g}"


def netcdf():
    from netCDF4 import Dataset

    grid = np.arange(120 * 77.0).reshape(120, 77)
    rows = slice(120 * WORLD.rank // WORLD.size, 120 * (WORLD.rank + 1) // WORLD.size)
    with Dataset("grid.nc", "w", parallel=True, comm=WORLD) as file:
        file.createDimension("y", 120)
        file.createDimension("x", 77)
        for name, is_collective in ("alone", False), ("together", True):
            variable = file.createVariable(name, "f8", ("y", "x"), zlib=is_collective)
            variable.set_collective(is_collective)
            variable[rows] = grid[rows]
    with Dataset("grid.nc") as file:
        assert (file["alone"][:] == grid).all() and (file["together"][:] == grid).all()
        return f"sum {file['together'][:].sum()}"


name = sys.argv[1]
answer = {"fenics": fenics, "netcdf": netcdf}.get(name, lambda: laplacian(name))()
if WORLD.rank == 0:
    print(MPI.Get_library_version().split()[0], f"{WORLD.size} ranks, {answer}")
