iohop_layer(copy iohop_measure)
