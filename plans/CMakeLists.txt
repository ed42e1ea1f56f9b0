iohop_ship(plans *.yaml)
iohop_ship(sites sites/*.yaml)
