from spack.package import CMakePackage, depends_on, license, requires, variant, version


class Iohop(CMakePackage):
    """Finds where data slows down in a cluster, and what would fix it."""

    manual_download = True  # built from this tree with `spack dev-build`

    license("BSD-3-Clause")
    version("0.1.0")

    variant("mpi", default=True, description="Several ranks, MPI-IO and MPI messages")
    variant("hdf5", default=True, when="+mpi", description="Parallel HDF5")
    variant("verbs", default=True, description="InfiniBand and RoCE")
    variant("cuda", default=False, description="NVIDIA GPUs and GPUDirect Storage")
    variant("rocm", default=False, description="AMD GPUs")

    requires("%gcc@16:", "%clang@22:", policy="one_of", msg="iohop needs GCC 16 or clang 22")

    depends_on("c", type="build")
    depends_on("cmake@4.4:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("uthash", type="build")
    depends_on("node-js@26:", type="build")
    depends_on("npm", type="build")
    depends_on("json-c@0.13:")
    depends_on("libyaml")
    depends_on("zstd")
    depends_on("zlib-api")
    depends_on("bzip2")
    depends_on("elfutils")
    depends_on("hwloc")
    depends_on("libaio")
    depends_on("liburing")
    depends_on("mpi", when="+mpi")
    depends_on("hdf5@1.10: +mpi", when="+hdf5")
    depends_on("rdma-core@36:", when="+verbs")
    depends_on("cuda@11:", when="+cuda")
    depends_on("hip", when="+rocm")

    def cmake_args(self) -> list[str]:
        spec = self.spec
        args = [self.define("IOHOP_MPICC", spec["mpi"].mpicc if "+mpi" in spec else "")]
        if "+hdf5" in spec:
            args.append(self.define("HDF5_ROOT", spec["hdf5"].prefix))
        return args
