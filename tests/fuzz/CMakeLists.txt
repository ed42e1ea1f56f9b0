# Each NAME.c is a libFuzzer target, built as fuzz-NAME. Under clang with
# -DIOHOP_SANITIZE=address,undefined,fuzzer-no-link it gets libFuzzer; otherwise driver/main.c drives it.
add_library(fuzz_driver OBJECT driver/input.c driver/mutate.c)
target_link_libraries(fuzz_driver PUBLIC iohop_cli)
if(IOHOP_SANITIZE MATCHES fuzzer)
    target_sources(fuzz_driver PRIVATE driver/libfuzzer.c)
    target_link_options(fuzz_driver INTERFACE -fsanitize=fuzzer)
else()
    target_sources(fuzz_driver PRIVATE driver/main.c)
endif()

file(GLOB targets CONFIGURE_DEPENDS *.c)
foreach(source ${targets})
    get_filename_component(name ${source} NAME_WE)
    add_executable(fuzz-${name} ${source})
    target_link_libraries(fuzz-${name} PRIVATE fuzz_driver)
endforeach()
