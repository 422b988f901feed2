bulkhead_library(store LINK bulkhead_base)
