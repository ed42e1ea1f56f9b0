# Finds one MPI of each binary interface, Open MPI's and MPICH's (which Intel MPI, MVAPICH and Cray
# MPICH share). IOHOP_MPIS lists their names, and the target mpi_NAME has each one's flags.
# FindMPI can hold only one, so this asks the compiler wrappers itself.
include(CheckSymbolExists)

set(IOHOP_MPICC
    mpicc mpicc.openmpi mpicc.mpich /usr/lib64/openmpi/bin/mpicc /usr/lib64/mpich/bin/mpicc
    CACHE STRING "MPI compiler wrappers to build plug-ins for; the first of each kind counts")

function(iohop_find_mpi wrapper)
    execute_process(COMMAND ${wrapper} -show OUTPUT_VARIABLE shown ERROR_QUIET)
    separate_arguments(words UNIX_COMMAND "${shown}")
    set(CMAKE_REQUIRED_LIBRARIES ${words})
    list(FILTER CMAKE_REQUIRED_LIBRARIES INCLUDE REGEX "^-(L|l|Wl,|pthread)|^/.*\\.so")
    set(CMAKE_REQUIRED_INCLUDES ${words})
    list(FILTER CMAKE_REQUIRED_INCLUDES INCLUDE REGEX "^-I")
    list(TRANSFORM CMAKE_REQUIRED_INCLUDES REPLACE "^-I" "")
    # Some wrappers pass no run path, and Intel's passes it in a form of its own.
    set(paths ${words})
    list(FILTER paths INCLUDE REGEX "^-L")
    list(TRANSFORM paths REPLACE "^-L" "")
    list(REMOVE_ITEM paths "" ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
    list(TRANSFORM paths PREPEND "-Wl,-rpath,")
    list(APPEND CMAKE_REQUIRED_LIBRARIES ${paths})

    # Without any flags this still finds an MPI that the compiler has built in, as on a Cray.
    set(CMAKE_REQUIRED_QUIET ON)
    string(MD5 id "${shown}")
    check_symbol_exists(MPI_File_open mpi.h MPI_WORKS_${id})
    if(NOT MPI_WORKS_${id})
        return()
    endif()
    check_symbol_exists(OPEN_MPI mpi.h MPI_IS_OPEN_${id})
    set(name mpich)
    if(MPI_IS_OPEN_${id})
        set(name openmpi)
    endif()
    if(NOT TARGET mpi_${name})
        add_library(mpi_${name} INTERFACE IMPORTED GLOBAL)
        target_include_directories(mpi_${name} INTERFACE ${CMAKE_REQUIRED_INCLUDES})
        target_link_libraries(mpi_${name} INTERFACE ${CMAKE_REQUIRED_LIBRARIES})
        target_compile_definitions(mpi_${name} INTERFACE IOHOP_MPI_NAME="${name}")
        set(IOHOP_MPIS ${IOHOP_MPIS} ${name} PARENT_SCOPE)
    endif()
endfunction()

set(IOHOP_MPIS)
if(IOHOP_OPTIONAL)
    foreach(wrapper ${IOHOP_MPICC})
        iohop_find_mpi(${wrapper})
    endforeach()
endif()
foreach(name openmpi mpich)
    list(FIND IOHOP_MPIS ${name} index)
    math(EXPR found "${index} + 1")
    add_feature_info(${name} found "several ranks, MPI-IO and MPI messages")
endforeach()
