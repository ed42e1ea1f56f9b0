iohop_layer(topo iohop_report iohop_net)
