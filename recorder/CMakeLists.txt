# The library that is preloaded into the profiled program. It links nothing but the C library:
# libgcc's unwinder is linked in, since the shared one is loaded on demand, with malloc.
# Unused functions of the shared sources are dropped, so that it imports only what tests/profile allows.
file(GLOB sources CONFIGURE_DEPENDS *.c wrap/*.c)
add_library(recorder MODULE ${sources} ../src/base/clock.c ../src/machine/launcher.c
                            ../src/profile/native/command_line.c ../src/profile/native/job.c)
target_include_directories(recorder PRIVATE .)
target_compile_options(recorder PRIVATE -O2 -U_FORTIFY_SOURCE -Wno-psabi -ftls-model=initial-exec
                                        -fasynchronous-unwind-tables -fno-plt -fno-tree-slp-vectorize
                                        -ffunction-sections)
target_link_options(recorder PRIVATE -static-libgcc LINKER:-z,now,-z,defs,--as-needed,--gc-sections)
target_link_libraries(recorder PRIVATE Threads::Threads)
set_target_properties(recorder PROPERTIES
    OUTPUT_NAME iohop-recorder LIBRARY_OUTPUT_DIRECTORY ${IOHOP_PLUGIN_DIR} IOHOP_UNSANITIZED ON)
install(TARGETS recorder DESTINATION lib/iohop)

# The recorder's own calls of these go straight to the C library, past its wrappers and those of Darshan or an
# allocator; see interpose.c.
set(direct_functions open openat close read write pread pwrite lseek mmap munmap madvise fcntl flock fsync ftruncate
    fallocate stat lstat fstat fstatat __xstat __lxstat __fxstat __fxstatat statx access mkdir rmdir link rename unlink
    dl_iterate_phdr)
list(TRANSFORM direct_functions PREPEND LINKER:--wrap= OUTPUT_VARIABLE wrap_options)
target_link_options(recorder PRIVATE ${wrap_options})
list(JOIN direct_functions ")X(" direct_rows)
set_source_files_properties(interpose.c PROPERTIES COMPILE_DEFINITIONS "DIRECT_FUNCTIONS=X(${direct_rows})")

# Only liburing's header is needed, for the layout of its rings.
find_path(LIBURING_HEADER_DIR liburing.h)
if(IOHOP_OPTIONAL AND LIBURING_HEADER_DIR)
    target_include_directories(recorder SYSTEM PRIVATE ${LIBURING_HEADER_DIR})
    target_compile_definitions(recorder PRIVATE HAVE_LIBURING_HEADER)
endif()
