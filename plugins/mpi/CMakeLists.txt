file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(mpi ${IOHOP_MPIS})
    iohop_plugin(mpi-${mpi} SOURCES ${sources} LIBRARIES mpi_${mpi})
endforeach()
