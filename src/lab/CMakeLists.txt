iohop_layer(lab iohop_report)
