# For each MPI, a parallel HDF5 that was built with it: under HDF5_ROOT, or where distributions
# put theirs.
function(iohop_hdf5_plugin mpi)
    set(roots ${HDF5_ROOT} $ENV{HDF5_ROOT} $ENV{HDF5_DIR})
    if(roots)
        set(only NO_DEFAULT_PATH)
    endif()
    find_path(HDF5_${mpi}_INCLUDE_DIR hdf5.h HINTS ${roots} ${only}
        PATH_SUFFIXES hdf5/${mpi} ${mpi}-${CMAKE_SYSTEM_PROCESSOR} include)
    find_library(HDF5_${mpi}_LIBRARY NAMES hdf5_${mpi} hdf5 HINTS ${roots} ${only}
        PATH_SUFFIXES ${mpi}/lib lib lib64)
    set(found FALSE)
    if(HDF5_${mpi}_INCLUDE_DIR AND HDF5_${mpi}_LIBRARY)
        # Its symbols tell whether it is parallel, and for which MPI.
        file(STRINGS ${HDF5_${mpi}_LIBRARY} symbols REGEX "^(MPI_File_open|ompi_mpi_comm_null)$")
        set(built_for mpich)
        if(ompi_mpi_comm_null IN_LIST symbols)
            set(built_for openmpi)
        endif()
        if(symbols AND built_for STREQUAL mpi)
            set(found TRUE)
        endif()
    endif()
    add_feature_info(hdf5-${mpi} found "--api hdf5")
    if(found)
        iohop_plugin(hdf5-${mpi} SOURCES engine.c dataset.c ../mpi/file.c
            LIBRARIES ${HDF5_${mpi}_LIBRARY} mpi_${mpi})
        target_include_directories(plugin_hdf5-${mpi} SYSTEM PRIVATE ${HDF5_${mpi}_INCLUDE_DIR})
    endif()
endfunction()

foreach(mpi ${IOHOP_MPIS})
    iohop_hdf5_plugin(${mpi})
endforeach()
