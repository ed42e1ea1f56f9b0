set(hints ENV CUDA_HOME ENV CUDA_PATH)
find_path(CUFILE_INCLUDE_DIR cufile.h HINTS ${hints} PATHS /usr/local/cuda PATH_SUFFIXES include)
find_library(CUFILE_LIBRARY cufile HINTS ${hints} PATHS /usr/local/cuda PATH_SUFFIXES lib64 lib)
set(found FALSE)
if(IOHOP_OPTIONAL AND TARGET plugin_cuda AND CUFILE_INCLUDE_DIR AND CUFILE_LIBRARY)
    file(STRINGS ${CUFILE_INCLUDE_DIR}/cufile.h found REGEX "cuFileStreamRegister") # since 1.7
endif()
if(found)
    # With new tags, LD_LIBRARY_PATH can choose another libcufile than the one it was built with.
    iohop_plugin(cufile SOURCES cufile.c LIBRARIES ${CUFILE_LIBRARY} -Wl,--enable-new-dtags)
    target_include_directories(plugin_cufile SYSTEM PRIVATE ${CUFILE_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
    file(STRINGS ${CUFILE_INCLUDE_DIR}/cufile.h counts REGEX "cuFileGetStatsL3") # since 1.15
    if(counts)
        target_compile_definitions(plugin_cufile PRIVATE HAVE_CUFILE_STATS)
    endif()
endif()
add_feature_info(cufile found "GPUDirect Storage")
