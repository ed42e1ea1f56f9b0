# Everything that a build from a source archive needs, without root:
#   conda env create -f packaging/environment.yml && conda activate iohop && make
name: iohop
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc=16
  - cmake>=4.4
  - make
  - pkg-config
  - json-c
  - yaml
  - zstd
  - zlib
  - liburing
  - libaio
  - libhwloc
  - elfutils
  - bzip2
  - nodejs>=26
  - rdma-core
  - openmpi
  - hdf5=*=mpi_openmpi_*
