# Programs to profile. They stand for users' programs, so no sanitizer's runtime comes with them.
# The tests compile allocator.c, bypass.c and hdf5.c with the system's compiler, so those keep to C11.
function(profiled_program name)
    cmake_parse_arguments(PROGRAM "" "" "SOURCES;LIBRARIES" ${ARGN})
    add_executable(${name} ${PROGRAM_SOURCES})
    target_link_libraries(${name} PRIVATE Threads::Threads ${PROGRAM_LIBRARIES})
    target_compile_options(${name} PRIVATE -g -O2)
    set_target_properties(${name} PROPERTIES IOHOP_UNSANITIZED ON)
endfunction()

profiled_program(io-loop SOURCES io_loop.c)
profiled_program(io-calls SOURCES io_calls.c)
profiled_program(io-calls-fortified SOURCES io_calls.c)
target_compile_options(io-calls-fortified PRIVATE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
                                                  -D_FILE_OFFSET_BITS=64)
profiled_program(io-exact SOURCES io_exact.c LIBRARIES rt)
profiled_program(io-random SOURCES io_random.c)
profiled_program(io-phases SOURCES io_phases.c)
profiled_program(sampling-hazards SOURCES sampling_hazards.c)
profiled_program(io-patterns SOURCES io_patterns.c)
profiled_program(io-hazards SOURCES io_hazards.c)
profiled_program(io-hazards-allocator SOURCES io_hazards.c allocator.c)

# These need libasan and libc.a, which not every system has.
include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=address PROFILED_LINKS_ASAN)
if(PROFILED_LINKS_ASAN)
    profiled_program(io-patterns-asan SOURCES io_patterns.c LIBRARIES -fsanitize=address)
    target_compile_options(io-patterns-asan PRIVATE -fsanitize=address)
endif()
check_linker_flag(C -static PROFILED_LINKS_STATIC)
if(PROFILED_LINKS_STATIC)
    profiled_program(io-loop-static SOURCES io_loop.c LIBRARIES -static)
    profiled_program(io-phases-static SOURCES io_phases.c LIBRARIES -static)
endif()

find_library(PROFILED_AIO aio)
find_library(PROFILED_URING uring)
if(IOHOP_OPTIONAL AND PROFILED_AIO AND PROFILED_URING)
    profiled_program(io-async SOURCES io_async.c LIBRARIES rt ${PROFILED_AIO} ${PROFILED_URING})
    add_library(io-uring-mock SHARED uring_mock.c)
    set_target_properties(io-uring-mock PROPERTIES IOHOP_UNSANITIZED ON C_VISIBILITY_PRESET default)
    profiled_program(io-uring-resize SOURCES io_uring_resize.c LIBRARIES io-uring-mock)
endif()

foreach(mpi ${IOHOP_MPIS})
    profiled_program(io-mpi-${mpi} SOURCES io_mpi.c LIBRARIES mpi_${mpi})
    # The same as a library, for Python to load late.
    add_library(io-mpi-late-${mpi} MODULE io_mpi.c)
    target_link_libraries(io-mpi-late-${mpi} PRIVATE mpi_${mpi})
    set_target_properties(io-mpi-late-${mpi} PROPERTIES IOHOP_UNSANITIZED ON PREFIX ""
        C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

add_library(io-cufile-mock SHARED cufile.c)
set_target_properties(io-cufile-mock PROPERTIES IOHOP_UNSANITIZED ON)
profiled_program(io-cufile SOURCES io_cufile.c LIBRARIES io-cufile-mock)
