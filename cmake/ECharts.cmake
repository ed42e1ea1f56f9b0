# Finds Apache ECharts, which draws the charts, and sets ECHARTS_DIR to the directory that holds
# echarts.min.js, LICENSE and NOTICE. A release archive has them in web/vendor. Otherwise npm
# fetches them, and its cache serves later build directories.
set(echarts_version 6.1.0)
set(echarts_sha256 b66b25aeb4df84e33199dc21694014d336d222cbd9deb0e5a7c14bd6aa0d0fd0)
set(echarts_fetched ${PROJECT_BINARY_DIR}/echarts-${echarts_version})

function(echarts_fetch)
    find_program(NPM npm)
    if(NOT NPM)
        return()
    endif()
    set(work ${echarts_fetched}.part)
    file(MAKE_DIRECTORY ${work})
    message(STATUS "Fetching ECharts ${echarts_version} with npm")
    execute_process(
        COMMAND ${NPM} pack echarts@${echarts_version} --prefer-offline --ignore-scripts
                --fetch-retries=0 --no-update-notifier --loglevel=error
        WORKING_DIRECTORY ${work} TIMEOUT 120 RESULT_VARIABLE failed OUTPUT_QUIET)
    if(NOT failed)
        set(members package/dist/echarts.min.js package/LICENSE package/NOTICE)
        file(ARCHIVE_EXTRACT INPUT ${work}/echarts-${echarts_version}.tgz DESTINATION ${work}
             PATTERNS ${members})
        list(TRANSFORM members PREPEND ${work}/)
        file(COPY ${members} DESTINATION ${echarts_fetched})
    endif()
    file(REMOVE_RECURSE ${work})
endfunction()

set(ECHARTS_DIR ${PROJECT_SOURCE_DIR}/web/vendor)
if(NOT EXISTS ${ECHARTS_DIR}/echarts.min.js)
    set(ECHARTS_DIR ${echarts_fetched})
    if(IOHOP_OPTIONAL AND NOT EXISTS ${ECHARTS_DIR}/echarts.min.js)
        echarts_fetch()
    endif()
endif()

if(EXISTS ${ECHARTS_DIR}/echarts.min.js)
    file(SHA256 ${ECHARTS_DIR}/echarts.min.js echarts_found)
    if(NOT echarts_found STREQUAL echarts_sha256)
        message(FATAL_ERROR "${ECHARTS_DIR} is not ECharts ${echarts_version}; remove that directory")
    endif()
    install(FILES ${ECHARTS_DIR}/LICENSE ${ECHARTS_DIR}/NOTICE
            DESTINATION ${CMAKE_INSTALL_DOCDIR}/echarts OPTIONAL)
else()
    set(ECHARTS_DIR "")
    if(IOHOP_OPTIONAL)
        message(WARNING "ECharts is not in web/vendor and npm could not fetch it. Pages will have "
                        "their text and tables but no charts, and there will be no SVG or PNG.")
    endif()
endif()
add_feature_info(echarts ECHARTS_DIR "charts in pages, and --format svg and png")
