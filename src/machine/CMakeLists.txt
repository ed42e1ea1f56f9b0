iohop_layer(machine iohop_base ${CMAKE_DL_LIBS})
iohop_optional(iohop_machine HWLOC hwloc.h hwloc "packages, cores and caches in topo")
