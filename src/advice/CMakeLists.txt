iohop_layer(advice iohop_storage iohop_profile)
