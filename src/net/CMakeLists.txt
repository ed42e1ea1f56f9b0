iohop_layer(net iohop_measure)
