pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
iohop_layer(measure iohop_machine PkgConfig::JSONC PkgConfig::YAML)
