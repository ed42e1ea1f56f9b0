find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm
          PATH_SUFFIXES include)
find_library(HIP_LIBRARY amdhip64 HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES lib)
set(found FALSE)
if(IOHOP_OPTIONAL AND HIP_INCLUDE_DIR AND HIP_LIBRARY)
    set(found TRUE)
    # With DT_RUNPATH, LD_LIBRARY_PATH can select a ROCm other than the one used for the build.
    iohop_plugin(hip SOURCES hip.c LIBRARIES ${HIP_LIBRARY} -Wl,--enable-new-dtags)
    target_include_directories(plugin_hip SYSTEM PRIVATE ${HIP_INCLUDE_DIR})
    target_compile_definitions(plugin_hip PRIVATE __HIP_PLATFORM_AMD__)
endif()
add_feature_info(hip found "AMD GPUs")
