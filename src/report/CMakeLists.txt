iohop_layer(report iohop_advice)

include(${PROJECT_SOURCE_DIR}/cmake/ECharts.cmake)
# char is signed on x86-64, and #embed yields the values 0 to 255.
set(embed_options --embed-dir=${PROJECT_SOURCE_DIR}/web -funsigned-char)
if(ECHARTS_DIR)
    list(APPEND embed_options --embed-dir=${ECHARTS_DIR} -DHAVE_ECHARTS)
endif()
set_source_files_properties(page/assets.c PROPERTIES COMPILE_OPTIONS "${embed_options}")
