iohop_layer(base m Threads::Threads)
