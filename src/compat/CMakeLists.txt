iohop_layer(compat iohop_report iohop_copy)
iohop_optional(iohop_compat INIH ini.h inih "gdsio's job files")
