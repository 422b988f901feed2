bulkhead_library(warmpool LINK bulkhead_base)
