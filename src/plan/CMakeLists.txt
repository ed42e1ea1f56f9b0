iohop_layer(plan iohop_report)
