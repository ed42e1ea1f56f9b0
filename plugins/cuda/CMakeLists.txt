# A toolkit without a driver is enough to build: the plug-in links against its stub of libcuda.so.1.
set(hints ENV CUDA_HOME ENV CUDA_PATH)
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${hints} PATHS /usr/local/cuda PATH_SUFFIXES include)
find_library(CUDA_LIBRARY cuda HINTS ${hints} PATHS /usr/local/cuda
             PATH_SUFFIXES lib64/stubs lib/stubs stubs)
set(found FALSE)
if(IOHOP_OPTIONAL AND CUDA_INCLUDE_DIR AND CUDA_LIBRARY)
    set(found TRUE)
    iohop_plugin(cuda SOURCES cuda.c LIBRARIES ${CUDA_LIBRARY})
    target_include_directories(plugin_cuda SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
    # The stub's directory must never be searched at run time.
    set_target_properties(plugin_cuda PROPERTIES SKIP_BUILD_RPATH ON INSTALL_RPATH_USE_LINK_PATH OFF)
endif()
add_feature_info(cuda found "NVIDIA GPUs")
