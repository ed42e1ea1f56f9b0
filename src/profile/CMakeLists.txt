pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
iohop_layer(profile iohop_machine PkgConfig::JSONC PkgConfig::ZLIB PkgConfig::ZSTD)
iohop_optional(iohop_profile BZIP2 bzlib.h bz2 "Darshan logs compressed with bzip2")
iohop_optional(iohop_profile LIBDW elfutils/libdwfl.h dw "the function, file and line of call sites")
if(IOHOP_OPTIONAL AND LIBDW_INCLUDE_DIR AND LIBDW_LIBRARY)
    target_link_libraries(iohop_profile PUBLIC elf) # libdw's headers include its own
endif()
