iohop_layer(check iohop_report iohop_net)
