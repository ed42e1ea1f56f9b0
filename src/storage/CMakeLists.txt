iohop_layer(storage iohop_measure)
iohop_optional(iohop_storage URING liburing.h uring "--api uring")
iohop_optional(iohop_storage AIO libaio.h aio "--api aio")
